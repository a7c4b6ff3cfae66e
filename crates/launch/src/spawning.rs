//! What the tool library tells the launcher's sampler, one message to a connection. It is never
//! stored.

/// Holds the name of the sampler's abstract socket.
pub const SAMPLER_VARIABLE: &str = "ROCPROF_RS_SAMPLER";
/// The most bytes after the header.
pub const LONGEST_BODY: usize = 63 << 10;

/// In place of an `ip`, these say that the body is a new program's arguments, each ending in a zero,
/// or that the program has paused or resumed recording through ROCTx.
pub const COMMAND: u64 = 0;
pub const PAUSED: u64 = 1;
pub const RESUMED: u64 = 2;

/// The body is the stack from `sp` up.
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub tid: u64,
    /// On `CLOCK_BOOTTIME`.
    pub time: u64,
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

impl Header {
    pub fn encode(self) -> [[u8; 8]; 5] {
        [self.tid, self.time, self.ip, self.sp, self.bp].map(u64::to_le_bytes)
    }

    /// Also returns the body.
    pub fn decode(message: &[u8]) -> Option<(Self, &[u8])> {
        let (header, body) = message.split_first_chunk::<40>()?;
        let [tid, time, ip, sp, bp] = header.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        Some((
            Self {
                tid,
                time,
                ip,
                sp,
                bp,
            },
            body,
        ))
    }
}

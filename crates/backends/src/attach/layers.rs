//! The order of the hooks in ROCr's tables: the backend's lowest, then the SDK's if there is one,
//! then those that trace.
//!
//! When a client joins late, the SDK puts back the entries that it first saw and wraps them anew,
//! which would take out whatever is above it. So an SDK that is there from the start gets a copy of
//! the tables. Our upper hooks go on top of what it leaves there, and only the result is published,
//! entry by entry. No call of the application's goes round us meanwhile.

use std::sync::Mutex;

use rocm::hsa::ApiTable;

use crate::process::panics::lock;
use crate::process::state::{Lifecycle, Part, Role};
use crate::record::notice_code::NoticeCode;
use crate::runtime::rocr::Rocr;
use crate::runtime::table_entries::TableEntries;
use crate::{sdk, trace};

pub struct HookLayers {
    rocr: &'static Rocr,
    /// The address of the tables that the application calls through.
    real: usize,
    /// The address of the SDK's copy.
    for_sdk: Option<usize>,
    /// The address of the copy that was last published.
    published: Mutex<Option<usize>>,
}

impl Lifecycle for HookLayers {}

// SAFETY: no other type has this role.
unsafe impl Part for HookLayers {
    const ROLE: Role = Role::HookLayers;
}

impl HookLayers {
    /// Takes over `table`, which has the backend's hooks. `original` is a copy from before those.
    ///
    /// # Safety
    /// `table` is that of `rocr`, and no other thread is calling it.
    pub unsafe fn start(
        rocr: &'static Rocr,
        table: &ApiTable,
        original: &ApiTable,
        has_sdk: bool,
    ) -> &'static Self {
        // SAFETY: the tables last until ROCr is unloaded, and their watchdog is joined before that.
        let entries = TableEntries::new(unsafe { &*std::ptr::from_ref(table) }, original);
        if let Err(error) = rocr.watchdog.start(entries) {
            let text =
                format!("no thread could be started to see that our hooks stay in place: {error}");
            rocr.recorder.warn(NoticeCode::ThreadNotStarted, text);
        }
        let for_sdk = has_sdk.then(|| {
            let copy = table.duplicate();
            // SAFETY: no one has seen the copy.
            unsafe { sdk::hooks::hook_below(copy) };
            std::ptr::from_mut(copy).expose_provenance()
        });
        let real = std::ptr::from_ref(table).expose_provenance();
        Self {
            rocr,
            real,
            for_sdk,
            published: Mutex::new(None),
        }
        .publish()
    }

    /// Whether these are the layers of the running ROCr, whose tables are at `table`.
    pub fn are_of(&self, table: usize) -> bool {
        self.real == table && self.rocr.is_live()
    }

    /// Lets `give` offer the tables at an address to the SDK, and puts our hooks around what it
    /// does. Returns its result.
    ///
    /// An SDK that comes later than ROCr gets the real tables, and goes above every hook as it
    /// would without us.
    ///
    /// # Safety
    /// ROCr is running, and `give` leaves its functions or their wrappers in the tables.
    pub unsafe fn renew(&self, give: impl FnOnce(usize) -> bool) -> bool {
        let lower = self.for_sdk.unwrap_or(self.real);
        let is_taken = give(lower);
        let mut published = lock(&self.published);
        if self.for_sdk.is_some() || published.is_none() {
            // SAFETY: the caller's promise. Copies are never freed, and no one has seen the new
            // one.
            unsafe {
                let upper = (*(lower as *const ApiTable)).duplicate();
                sdk::hooks::hook_above(upper);
                trace::install::hook(upper, self.rocr);
                *published = Some(std::ptr::from_mut(upper).expose_provenance());
            }
        }
        if let Some(upper) = *published {
            // SAFETY: as above.
            let upper = unsafe { &*(upper as *const ApiTable) };
            self.rocr
                .watchdog
                .renewing(|entries| entries.publish(upper));
        }
        is_taken
    }
}

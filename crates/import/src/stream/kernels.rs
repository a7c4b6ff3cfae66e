//! Telling a run's kernels apart, by what its files say of them.

use std::collections::HashMap;

use codeobj::{Metadata, Registers};
use gpus::Arch;
use recording::Kernel;

/// What tools leave at the end of a name, from the symbol of the kernel's descriptor.
const DESCRIPTOR_ENDS: [&str; 3] = [" [clone .kd]", " (.kd)", ".kd"];

#[derive(Clone, Copy, Default)]
pub struct KernelFacts<'a> {
    pub name: &'a str,
    /// 0 if it is not known.
    pub code_hash: u64,
    pub arch: Option<Arch>,
    pub metadata: Option<Metadata>,
    pub registers: Option<Registers>,
    pub static_lds_bytes: Option<u32>,
}

/// What tells apart kernels of one name: the code hash, VGPRs, AGPRs and static LDS.
///
/// `None` fits any variant, since some of rocprofv3's traces have no registers while its counter
/// files do.
type Variant = Option<[u64; 4]>;

impl KernelFacts<'_> {
    fn variant(&self) -> Variant {
        let Registers { vgprs, agprs, .. } = self.registers?;
        let lds_bytes = self.static_lds_bytes.unwrap_or(0);
        Some([self.code_hash, vgprs.into(), agprs.into(), lds_bytes.into()])
            .filter(|figures| *figures != [0; 4])
    }

    fn kernel(&self, name: &str, index: usize) -> Kernel {
        let kernel = Kernel {
            id: index + 1,
            name: name.to_owned(),
            code_hash: self.code_hash,
            arch: self.arch,
            metadata: self.metadata,
            registers: self.registers,
            static_lds_bytes: self.static_lds_bytes,
            ..Kernel::default()
        };
        kernel.corrected()
    }
}

#[derive(Default)]
pub struct Kernels {
    /// A kernel's id is one more than its index.
    pub all: Vec<Kernel>,
    /// By name, each variant with its index.
    variants: HashMap<String, Vec<(Variant, usize)>>,
}

impl Kernels {
    pub fn index(&mut self, facts: &KernelFacts) -> usize {
        let without_end = |end: &&str| facts.name.strip_suffix(end);
        let name = DESCRIPTOR_ENDS.iter().find_map(without_end);
        let name = name.unwrap_or(facts.name);
        let variant = facts.variant();
        let fits = |known: Variant| known.zip(variant).is_none_or(|(known, own)| known == own);
        let mut known = self.variants.get_mut(name).into_iter().flatten();
        if let Some((known, index)) = known.find(|(known, _)| fits(*known)) {
            if known.is_none() && variant.is_some() {
                *known = variant;
                self.all[*index] = facts.kernel(name, *index);
            }
            return *index;
        }
        let index = self.all.len();
        self.all.push(facts.kernel(name, index));
        self.variants
            .entry(name.to_owned())
            .or_default()
            .push((variant, index));
        index
    }
}

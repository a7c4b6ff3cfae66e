//! The catalogs of the architectures that a job may run on, and looking a counter up in them.

use std::collections::BTreeSet;

use counters::{Catalog, CounterSpec, Library};
use rocm::topology::Agent;

use super::complaints::Complaints;
use super::error::{CountingError, NoSuchDevice, Uncountable};

pub struct Catalogs<'a> {
    /// This machine's GPUs.
    pub gpus: &'a [Agent],
    /// For this machine's architectures and the built-in ones. Without a GPU here, for all.
    pub all: Vec<Catalog>,
    /// A sentence on where the definitions came from.
    pub origin: String,
}

impl<'a> Catalogs<'a> {
    /// Fails if this machine has GPUs, and no counter is known for any of them.
    pub fn new(
        library: &Library,
        gpus: &'a [Agent],
        complaints: &mut Complaints,
    ) -> Result<Self, CountingError> {
        let local: BTreeSet<&str> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        let known = library.architectures();
        let unknown = local.difference(&known);
        let mut errors: Vec<_> = unknown
            .filter_map(|arch| library.catalog(arch).err())
            .collect();
        if !errors.is_empty() && errors.len() == local.len() {
            return Err(CountingError::NoCatalog(errors.remove(0)));
        }
        for error in errors {
            complaints.warn(format!("{error}; kernels on that GPU are only traced"));
        }
        let is_likely = |arch: &&str| {
            gpus.is_empty() || local.contains(arch) || counters::ARCHITECTURES.contains(arch)
        };
        let likely = known.into_iter().filter(is_likely);
        Ok(Self {
            gpus,
            // An architecture for which a file defines nothing has no catalog.
            all: likely
                .filter_map(|arch| library.catalog(arch).ok())
                .collect(),
            origin: library.origin(),
        })
    }

    /// The index of this machine's last GPU.
    pub fn last_device(&self) -> Option<u32> {
        (self.gpus.len() as u32).checked_sub(1)
    }

    /// Without a GPU here, any device may exist where the application runs.
    pub fn check_device(&self, device: u32) -> Result<(), NoSuchDevice> {
        match self.last_device() {
            Some(last) if device > last => Err(NoSuchDevice { device, last }),
            _ => Ok(()),
        }
    }

    /// The catalogs that should have a counter for `device`, or for all devices.
    fn of_device(&self, device: Option<u32>) -> impl Iterator<Item = &Catalog> {
        self.all.iter().filter(move |catalog| {
            let is_described = |gpu: &Agent| {
                gpu.name == catalog.arch && device.is_none_or(|only| only == gpu.type_index)
            };
            self.gpus.is_empty() || self.gpus.iter().any(is_described)
        })
    }

    /// Returns the architectures that cannot count `spec`, unless none can.
    pub fn lacking(&self, spec: &CounterSpec) -> Result<Vec<&str>, Uncountable> {
        let mut lacking = Vec::new();
        let mut first_fault = None;
        let mut is_countable = false;
        for catalog in self.of_device(spec.device) {
            match spec
                .column(catalog)
                .map(|column| (column.name, column.metric))
            {
                Some((_, Ok(_))) => {
                    is_countable = true;
                    continue;
                }
                Some((name, Err(cause))) => {
                    let arch = catalog.arch.clone();
                    first_fault.get_or_insert(Uncountable::Faulty { name, arch, cause });
                }
                None => {}
            }
            lacking.push(catalog.arch.as_str());
        }
        if is_countable {
            return Ok(lacking);
        }
        Err(first_fault.unwrap_or_else(|| self.unknown(spec, &lacking)))
    }

    fn unknown(&self, spec: &CounterSpec, lacking: &[&str]) -> Uncountable {
        let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let names: BTreeSet<&str> = self
            .of_device(spec.device)
            .flat_map(Catalog::names)
            .collect();
        let having = self
            .all
            .iter()
            .filter(|catalog| catalog.spelling(&spec.name).is_some());
        Uncountable::Unknown {
            name: spec.name.clone(),
            lacking: owned(if self.gpus.is_empty() { &[] } else { lacking }),
            having: having.map(|catalog| catalog.arch.clone()).collect(),
            nearest: owned(&counters::nearest(&spec.name, names.into_iter())),
        }
    }
}

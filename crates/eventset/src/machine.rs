//! This machine's GPUs and their counters, read once and kept.

use std::ffi::CString;
use std::sync::OnceLock;

use counters::{Catalog, Library, Source};
use rocm::{hsa, libraries, sdk, search, topology};

use crate::error::{Error, Result};

pub struct Device {
    pub node: topology::Agent,
    /// The GPU's architecture and PCI address.
    pub texts: [CString; 2],
    counters: OnceLock<Result<Counters>>,
}

pub struct Counters {
    pub catalog: Catalog,
    /// The name, description, block and expression of each counter that can be used.
    pub texts: Vec<[CString; 4]>,
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

pub fn devices() -> Result<&'static [Device]> {
    static ALL: OnceLock<Result<Vec<Device>>> = OnceLock::new();
    let device = |node: topology::Agent| Device {
        texts: [&node.name, &node.pci_address().unwrap_or_default()].map(|text| c_text(text)),
        node,
        counters: OnceLock::new(),
    };
    let read = || {
        Ok(topology::read()?
            .into_iter()
            .filter(|node| node.is_gpu)
            .map(device)
            .collect())
    };
    ALL.get_or_init(read).as_deref().map_err(Clone::clone)
}

pub fn device(index: u32) -> Result<&'static Device> {
    let all = devices()?;
    all.get(index as usize).ok_or(Error::DeviceOutOfRange {
        device: index,
        count: all.len(),
    })
}

/// The counter definitions, found as the launcher finds them.
pub fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
    let read = || {
        let mut library = Library::default();
        match sdk::named_definitions()? {
            Some(file) => {
                library
                    .add_installed(&file)
                    .map_err(|fault| Error::DefinitionsUnreadable {
                        cause: fault.to_string(),
                    })?
            }
            None => {
                let runtime = libraries::loaded(hsa::LIBRARY);
                let folders = search::folders_of_this_process(None, runtime.as_deref());
                if let Some(file) = sdk::installed_definitions(&folders) {
                    // The built-in counters work without that file.
                    let _ = library.add_installed(&file);
                }
            }
        }
        Ok(library)
    };
    LIBRARY.get_or_init(read).as_ref().map_err(Clone::clone)
}

impl Device {
    pub fn counters(&self) -> Result<&Counters> {
        let read = || {
            let catalog =
                library()?
                    .catalog(&self.node.name)
                    .map_err(|cause| Error::NoCatalog {
                        cause: cause.to_string(),
                    })?;
            let texts =
                catalog
                    .definitions
                    .iter()
                    .filter_map(|definition| match &definition.source {
                        Source::Hardware { block, .. } => Some(
                            [&*definition.name, &definition.description, block, ""].map(c_text),
                        ),
                        Source::Derived(expression)
                            if catalog.resolve(&definition.name).is_ok() =>
                        {
                            Some(
                                [&*definition.name, &definition.description, "", expression]
                                    .map(c_text),
                            )
                        }
                        _ => None,
                    });
            Ok(Counters {
                texts: texts.collect(),
                catalog,
            })
        };
        self.counters
            .get_or_init(read)
            .as_ref()
            .map_err(Clone::clone)
    }
}

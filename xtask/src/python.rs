//! Programs from PyPI that read our files.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cache, process};

/// Only their readers are used, and those need no more than this.
const PACKAGES: [&str; 4] =
    ["gpumem==0.1.4", "perfdigest-mcp==1.3.0", "perfetto==0.59.1", "protobuf"];

/// A folder for `PYTHONPATH`, or `None` on a machine without pip and Python 3.10.
pub fn packages() -> Result<Option<PathBuf>> {
    let check = "import pip, sys; assert sys.version_info >= (3, 10)";
    if process::output(Command::new("python3").args(["-c", check])).is_err() {
        return Ok(None);
    }
    let install = |folder: &std::path::Path| {
        eprintln!("Fetching Python packages into {}", folder.display());
        let mut pip = Command::new("python3");
        process::output(
            pip.args("-m pip install --no-deps --target".split(' ')).arg(folder).args(PACKAGES),
        )
        .map(drop)
    };
    cache::entry("python", &PACKAGES.join(" "), install).map(Some)
}

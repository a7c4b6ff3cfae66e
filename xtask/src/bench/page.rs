//! How long the page of a large job takes to make, to open and to move.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use xtask::large_run::{self, KERNELS, RANKS};
use xtask::node::{self, Browser};
use xtask::{process, workspace};

pub fn run(dispatches: u64) -> Result<()> {
    let folder = tempfile::tempdir_in(workspace::target())?;
    let [trace, page] = ["run_kernel_trace.csv", "page.html"].map(|it| folder.path().join(it));
    large_run::write(&trace, dispatches / RANKS)?;
    let mut report = Command::new(workspace::build()?.profiler);
    let began = Instant::now();
    process::output(report.arg("report").arg(trace).arg("--html").arg(&page))?;
    println!(
        "\nThe page of {dispatches} dispatches of {KERNELS} kernels on {RANKS} ranks takes {:.1} s \
         to make, and has {:.1} MB.\n",
        began.elapsed().as_secs_f64(),
        fs::metadata(&page)?.len() as f64 * 1e-6
    );
    println!(
        "| Browser | Opening, s | A frame of panning, ms | Of zooming, ms | A search, ms \
         |\n|---|---|---|---|---|"
    );
    let packages = node::packages()?.context("the page's benchmark needs npm")?;
    for browser in [Browser::CHROMIUM, Browser::FIREFOX] {
        let cells = match browser.running("speed.cjs", &packages) {
            Some(mut node) => process::output(node.arg(&page))?,
            None => "not installed | | |".to_owned(),
        };
        println!("| {} | {} |", browser.name, cells.trim());
    }
    Ok(())
}

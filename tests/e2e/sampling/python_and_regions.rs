//! Python's frames in samples, and sampling only the program's own regions.

use anyhow::Result;

use super::sampler::{Folded, assert_near, build, sampler};
use crate::rig::{Case, Run, assert_says, needs_perf_events, source};
use crate::suite::tests;

tests! {
    on [NoRocm] alone {
        python_s_functions_have_their_time_on_and_off_the_cpu,
    }
    on [NoRocm] {
        an_older_python_has_native_frames_and_a_notice,
        only_selected_regions_are_sampled,
        control_switches_sampling,
    }
}

fn sample_loader(case: &Case, version: &str) -> Result<String> {
    needs_perf_events()?;
    let python = case.python_from(&[&format!("python={version}")])?;
    Ok(sampler(case, "--")
        .arg(python)
        .arg(source("loader.py"))
        .succeed()?
        .stderr)
}

fn python_s_functions_have_their_time_on_and_off_the_cpu(case: &Case) -> Result<()> {
    for version in ["3.11", "3.12", "3.13", "3.14"] {
        sample_loader(case, version)?;
        let running =
            Folded::read(case, "on_cpu")?.weight(&["Py_RunMain", ";<module>;load;decode"]);
        // A virtual machine's stolen time counts as running, and not for the thread's own clock.
        assert!(running > 0.9 * 0.6e9, "{version}: {running}");
        let blocked =
            Folded::read(case, "off_cpu")?.weight(&[";load;wait_for_disk;", "clock_nanosleep"]);
        assert_near(blocked, 0.3e9, version);
    }
    Ok(())
}

fn an_older_python_has_native_frames_and_a_notice(case: &Case) -> Result<()> {
    assert_says(&sample_loader(case, "3.10")?, "older than 3.11");
    assert!(Folded::read(case, "on_cpu")?.weight(&["_PyEval_EvalFrameDefault"]) > 0.3e9);
    Ok(())
}

fn only_selected_regions_are_sampled(case: &Case) -> Result<()> {
    build(case, "region.c")?;
    sampler(case, "--selected-regions -- ./region").succeed()?;
    let running = Folded::read(case, "on_cpu")?;
    assert!(running.weight(&[";in_region"]) > 0.15e9);
    assert_eq!(
        running.weight(&["before_region"]) + running.weight(&["after_region"]),
        0.0
    );
    Ok(())
}

fn control_switches_sampling(case: &Case) -> Result<()> {
    build(case, "region.c")?;
    let script = "cp region paused; ./paused; $0 control start out; sleep 0.2; ./region";
    sampler(case, "--start-paused -- sh -c")
        .arg(script)
        .arg(&case.built.profiler)
        .succeed()?;
    let running = Folded::read(case, "on_cpu")?;
    assert!(running.weight(&["region;region;", ";before_region"]) > 0.15e9);
    assert_eq!(running.weight(&["paused;paused;"]), 0.0);
    Ok(())
}

//! Python's frames, held against its own tracebacks.

use anyhow::Result;
use serde_json::{Value, json};

use super::recorded::{Recorded, complaints, frames, text};
use crate::rig::{Case, Profile, assert_says, source};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        each_version_gives_the_stacks_of_its_tracebacks,
        an_unknown_python_gives_native_frames_and_a_notice,
    }
    on [Sdk] {
        the_newest_version_gives_them_too,
    }
}

fn profile(case: &Case, packages: &[&str]) -> Result<Profile> {
    let hip = case.runtime().library("libamdhip64.so").unwrap();
    let arguments: [&dyn AsRef<_>; 3] = [
        &source("sites.py"),
        &hip,
        &case.module("gfx942", "work", 1)?,
    ];
    case.profile(
        "mi300x",
        "--launch-stacks -f csv json",
        &case.python_from(packages)?,
        &arguments,
    )
}

fn check(case: &Case, version: &str) -> Result<()> {
    let profile = profile(case, &[&format!("python={version}")])?;
    assert_eq!(complaints(&profile), [""; 0], "{version}");
    let tracebacks: Vec<Vec<Value>> = serde_json::from_str(&profile.finished.stdout)?;
    let recorded = Recorded::read(case)?;
    assert_eq!(recorded.launches().len(), tracebacks.len());
    let mut callbacks = 0;
    for (grid, stack) in recorded.launches() {
        let all = frames(stack);
        let is_python = |frame: &&Value| text(frame, "module").starts_with("[python");
        // From 3.11 ours is the qualified name.
        let name = |frame: &Value| {
            text(frame, "function")
                .rsplit('.')
                .next()
                .unwrap()
                .to_owned()
        };
        let python = all.iter().copied().filter(is_python);
        let ours = Vec::from_iter(python.map(|it| json!([it["file"], it["line"], name(it)])));
        let traceback = &tracebacks[grid as usize - 1];
        assert_eq!(&ours, traceback, "{version}");
        let site = &stack["site"];
        assert_eq!(
            json!([site["file"], site["line"], name(site)]),
            traceback[traceback.len() - 1]
        );

        let place = |function| all.iter().position(|it| name(it) == function);
        if let Some(caller) = place("through_c") {
            assert!(
                Some(caller) < place("bsearch") && place("bsearch") < place("<lambda>"),
                "{version}: {stack:#}"
            );
            callbacks += 1;
        }
    }
    assert_eq!(callbacks, 1);
    Ok(())
}

fn each_version_gives_the_stacks_of_its_tracebacks(case: &Case) -> Result<()> {
    ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
        .into_iter()
        .try_for_each(|version| check(case, version))
}

fn the_newest_version_gives_them_too(case: &Case) -> Result<()> {
    check(case, "3.14")
}

fn an_unknown_python_gives_native_frames_and_a_notice(case: &Case) -> Result<()> {
    let profile = profile(case, &["python=3.13", "python-freethreading"])?;
    assert_eq!(complaints(&profile), ["python_not_known"]);
    assert_says(&profile.finished.stderr, "this build of Python 3.13");
    let recorded = Recorded::read(case)?;
    let all = frames(recorded.launches()[0].1);
    assert!(all.iter().any(|frame| frame["function"] == "Py_RunMain"));
    Ok(())
}

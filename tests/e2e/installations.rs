//! Finding ROCm with no flag: in wheels, beside a program, and under /opt/rocm.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::rig::{Case, Run, assert_says, skip};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        the_environment_and_the_command_choose_the_definitions,
        doctor_tests_the_rocm_of_a_wheel,
    }
    on [NoRocm] {
        the_newest_core_goes_before_an_older_opt_rocm,
    }
    on [Rocm63] {
        a_wheel_lends_its_aqlprofile_and_definitions_but_not_its_rocr,
    }
}

const SITE: &str = "lib/python3.12/site-packages";
const RUNTIME: [&str; 3] = [
    "libamdhip64.so.7",
    "libhsa-runtime64.so.1",
    "libhsa-amd-aqlprofile64.so.1",
];

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    fs::write(path, text)?;
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o755),
    )?)
}

/// A ROCm without libraries, whose metric WHICH needs the counter `FROM_label`. A plan then shows
/// which ROCm's definitions were read.
fn install(root: &Path, label: &str) -> Result<()> {
    fs::create_dir_all(root.join("lib"))?;
    let counter = |name: &str, body: &str| {
        format!(
            "    - name: {name}\n      definitions:\n        - {{architectures: [gfx942], \
             {body}}}\n"
        )
    };
    let text = format!(
        "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n{}{}",
        counter(&format!("FROM_{label}"), "block: GRBM, event: 2"),
        counter("WHICH", &format!("expression: FROM_{label}"))
    );
    write(&root.join("share/rocprofiler-sdk/config.yaml"), &text)
}

/// Installs AMD's wheel under `prefix`, and returns its root.
fn wheel(case: &Case, prefix: &str, label: &str) -> Result<PathBuf> {
    let root = case.path(prefix).join(SITE).join("_rocm_sdk_core");
    install(&root, label).map(|()| root)
}

/// An installed Python, which fails if it is run.
fn python(case: &Case, prefix: &str) -> Result<()> {
    let bin = case.path(prefix).join("bin");
    write(&bin.join("python3.12"), "#!/bin/false\n")?;
    ["python", "python3"]
        .iter()
        .try_for_each(|name| Ok(symlink("python3.12", bin.join(name))?))
}

fn venv(case: &Case, prefix: &str, base: &str, sees_base: bool) -> Result<()> {
    let prefix = case.path(prefix);
    let home = case.path(base).join("bin");
    let settings = format!(
        "home = {}\ninclude-system-site-packages = {sees_base}\n",
        home.display()
    );
    write(&prefix.join("pyvenv.cfg"), &settings)?;
    fs::create_dir(prefix.join("bin"))?;
    let link = |name: &&str| Ok(symlink(home.join(name), prefix.join("bin").join(name))?);
    ["python", "python3"].iter().try_for_each(link)
}

/// Puts ROCm 7's runtime into `folder` under its sonames alone.
fn add_runtime(case: &Case, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for name in RUNTIME {
        let file = case
            .rocm()
            .runtime
            .library(name)
            .ok_or_else(|| skip(&format!("needs {name}")))?;
        fs::copy(file, folder.join(name))?;
    }
    Ok(())
}

/// The label of the installation whose definitions a dry run or a listing has used.
fn chosen(command: &mut Command) -> Result<String> {
    let finished = command.finish()?;
    let label = finished
        .stdout
        .split("FROM_")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next());
    Ok(label.map_or(finished.stderr, str::to_owned))
}

fn the_environment_and_the_command_choose_the_definitions(case: &Case) -> Result<()> {
    for (prefix, label) in [
        ("base", "BASE"),
        ("conda", "CONDA"),
        ("pyenv/versions/3.12.1", "PYENV"),
    ] {
        python(case, prefix)?;
        wheel(case, prefix, label)?;
    }
    python(case, "bare")?;
    for (prefix, sees_base) in [
        ("venv", false),
        ("other", false),
        ("open", true),
        ("empty", false),
    ] {
        venv(case, prefix, "base", sees_base)?;
    }
    wheel(case, "venv", "VENV")?;
    wheel(case, "other", "OTHER")?;
    wheel(case, "home/.local", "USER")?;
    install(
        &case.path("home2/.local/lib/python3.9/site-packages/_rocm_sdk_core"),
        "STALE",
    )?;
    install(&case.path("target/_rocm_sdk_core"), "TARGET")?;
    install(&case.path("module"), "MODULE")?;
    install(&case.path("linked"), "LINKED")?;
    write(&case.path("pyenv/shims/python3"), "#!/bin/false\n")?;
    write(&case.path("pyenv/version"), "3.12.1\n")?;
    write(&case.path("job.sh"), "#!/bin/sh\n")?;
    let script = format!("#!{}\n", case.path("other/bin/python").display());
    write(&case.path("other/bin/torchrun"), &script)?;
    write(&case.path("main.c"), "int main(void) {}")?;
    for (program, flags) in [
        ("plain", &[][..]),
        ("located", &["-Wl,-rpath,$ORIGIN/linked/lib"]),
    ] {
        Command::new("cc")
            .current_dir(case.path(""))
            .args([
                "main.c",
                "-o",
                program,
                "-Wl,--no-as-needed,--allow-shlib-undefined",
            ])
            .args(flags)
            .args(case.runtime().library(RUNTIME[0]))
            .succeed()?;
    }

    for (variables, command, expected) in [
        ("VIRTUAL_ENV=venv", "", "VENV"),
        ("VIRTUAL_ENV=venv CONDA_PREFIX=conda", "", "VENV"),
        ("CONDA_PREFIX=conda PATH=base/bin", "", "CONDA"),
        (
            "VIRTUAL_ENV=venv ROCM_PATH=module LD_LIBRARY_PATH=module/lib",
            "./job.sh",
            "VENV",
        ),
        ("VIRTUAL_ENV=open", "", "BASE"),
        ("PATH=venv/bin HOME=home", "", "VENV"),
        ("PATH=base/bin HOME=home2", "", "BASE"),
        ("PATH=base/bin HOME=home", "", "USER"),
        ("PATH=base/bin HOME=home PYTHONNOUSERSITE=1", "", "BASE"),
        ("PATH=bare/bin PYTHONPATH=target", "", "TARGET"),
        ("PATH=pyenv/shims", "", "PYENV"),
        ("PATH=base/bin ROCM_PATH=module", "", "MODULE"),
        ("PATH=base/bin ROCM_PATH=module", "python train.py", "BASE"),
        ("VIRTUAL_ENV=venv", "other/bin/python train.py", "OTHER"),
        (
            "VIRTUAL_ENV=venv PATH=other/bin",
            "srun -n 8 env A=b/c torchrun train.py",
            "OTHER",
        ),
        (
            "VIRTUAL_ENV=venv ROCM_PATH=module",
            "empty/bin/python train.py",
            "MODULE",
        ),
        ("VIRTUAL_ENV=venv ROCM_PATH=module", "./plain", "MODULE"),
        (
            "VIRTUAL_ENV=venv ROCM_PATH=module",
            "mpirun -n 2 ./located",
            "LINKED",
        ),
    ] {
        let mut run = case.offline(&match command {
            "" => "list-counters --arch gfx942 FROM_".to_owned(),
            _ => format!("--dry-run --pmc WHICH -- {command}"),
        });
        case.built
            .attach_virtual_gpus(&mut run, "mi300x", &case.machine());
        for (name, value) in variables
            .split(' ')
            .filter_map(|variable| variable.split_once('='))
        {
            run.env(name, case.path(value));
        }
        assert_eq!(chosen(&mut run)?, expected, "{variables} {command}");
    }
    let mut named = case.offline("--dry-run --pmc WHICH --rocm-root module -- venv/bin/python");
    case.built
        .attach_virtual_gpus(&mut named, "mi300x", &case.machine());
    assert_eq!(chosen(&mut named)?, "MODULE");
    Ok(())
}

/// A private mount namespace shows a folder of the test's as /opt.
fn the_newest_core_goes_before_an_older_opt_rocm(case: &Case) -> Result<()> {
    for (folder, label) in [("", "OLD"), ("core-7.14", "7_14"), ("core-10.0", "10_0")] {
        install(&case.path("opt/rocm").join(folder), label)?;
    }
    let with_opt = |script: &str| {
        let mut command = Command::new("unshare");
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(case.path(""));
        command.args([
            "-rm",
            "sh",
            "-c",
            &format!("mount --bind opt /opt && {script}"),
        ]);
        command.arg(&case.built.profiler);
        command
    };
    if with_opt("test -x $0").succeed().is_err() {
        return Err(skip("needs mount namespaces, and a build outside /opt"));
    }
    let list = "$0 list-counters --arch gfx942 FROM_";
    assert_eq!(chosen(&mut with_opt(&format!("PATH= {list}")))?, "10_0");
    symlink("core-7.14", case.path("opt/rocm/core"))?;
    assert_eq!(chosen(&mut with_opt(&format!("PATH= {list}")))?, "7_14");

    python(case, "base")?;
    wheel(case, "base", "WHEEL")?;
    assert_eq!(
        chosen(&mut with_opt(&format!("PATH=$PWD/base/bin {list}")))?,
        "WHEEL"
    );

    // The packages link lib into the chosen release, and need not link share.
    fs::remove_dir(case.path("opt/rocm/lib"))?;
    symlink("core-10.0/lib", case.path("opt/rocm/lib"))?;
    assert_eq!(
        chosen(&mut with_opt(&format!("ROCM_PATH=/opt/rocm {list}")))?,
        "10_0"
    );
    Ok(())
}

/// `LD_LIBRARY_PATH` leads to another ROCm all the while.
fn doctor_tests_the_rocm_of_a_wheel(case: &Case) -> Result<()> {
    python(case, "env")?;
    let core = wheel(case, "env", "WHEEL")?;
    let torch = case.path("env").join(SITE).join("torch/lib");
    add_runtime(case, &core.join("lib"))?;
    let doctor = |gpus: &str| {
        let mut command = case.profiler(gpus, "doctor")?;
        command
            .env("CONDA_PREFIX", case.path("env"))
            .env("LD_DEBUG", "libs");
        command.env("LD_DEBUG_OUTPUT", case.path("loader")).finish()
    };
    let finished = doctor("mi300x")?;
    assert!(finished.status.success(), "{}", finished.stdout);
    for name in RUNTIME.map(|name| format!("lib/{name}")) {
        assert_says(
            &finished.stdout,
            &core.canonicalize()?.join(name).display().to_string(),
        );
    }
    assert_says(
        &finished.stdout,
        "_rocm_sdk_core/share/rocprofiler-sdk/config.yaml",
    );
    assert_says(&finished.stdout, "SQ_WAVES is");
    assert_says(&finished.stdout, "HIP is also in");
    let runtimes = runtimes_started(case)?.concat();
    assert!(
        runtimes.len() > 1 && runtimes.iter().all(|path| path.starts_with(&core)),
        "{runtimes:?}"
    );

    fs::create_dir(torch.with_file_name(""))?;
    fs::rename(core.join("lib"), &torch)?;
    assert_says(&doctor("")?.stdout, "torch/lib/libamdhip64.so.7");
    Ok(())
}

/// For each process, the copies of ROCr that the loader's log says it has initialised.
fn runtimes_started(case: &Case) -> Result<Vec<Vec<PathBuf>>> {
    let logs = case
        .list("")?
        .into_iter()
        .filter(|name| name.starts_with("loader."));
    logs.map(|name| {
        let log = fs::read_to_string(case.path(&name))?;
        let started = log
            .lines()
            .filter_map(|line| Some(line.split_once("calling init: ")?.1));
        Ok(started
            .filter(|path| path.contains("libhsa-runtime64"))
            .map(PathBuf::from)
            .collect())
    })
    .collect()
}

/// This runtime has no aqlprofile of its own, like that in some of PyTorch's wheels.
fn a_wheel_lends_its_aqlprofile_and_definitions_but_not_its_rocr(case: &Case) -> Result<()> {
    if !case.rocm().from_debian {
        return Err(skip("needs a machine without aqlprofile"));
    }
    python(case, "env")?;
    let core = wheel(case, "env", "WHEEL")?;
    add_runtime(case, &core.join("lib"))?;
    let mut command = case.profiler(
        "mi300x",
        "--pmc SQ_WAVES WHICH --kernel-trace -M -d out -o run --",
    )?;
    command
        .arg(case.app("shapes.hip")?)
        .env("CONDA_PREFIX", case.path("env"));
    command
        .env("LD_DEBUG", "libs")
        .env("LD_DEBUG_OUTPUT", case.path("loader"));
    let profile = case.check(command.succeed()?)?;
    assert!(profile.counters.column("Counter_Name").contains(&"WHICH"));
    assert_says(
        &profile.run["versions"]["libraries"]["aqlprofile"].to_string(),
        "_rocm_sdk_core",
    );
    let runtimes = runtimes_started(case)?;
    assert!(
        runtimes.iter().all(|started| started.len() <= 1),
        "{runtimes:?}"
    );
    assert!(
        runtimes
            .concat()
            .iter()
            .any(|path| !path.starts_with(&core)),
        "{runtimes:?}"
    );
    Ok(())
}

//! What a test runs in: a folder of its own, virtual GPUs, and one of the ROCm versions.

mod apps;
pub mod cluster;
pub mod formats;
pub mod rocm10;
mod run;
mod scripted;
mod sheets;
mod steps;
mod table;
mod truth;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::{fmt, fs};

use anyhow::{Result, anyhow};
use nix::unistd::Pid;
use tempfile::TempDir;
use xtask::rocm::{Rocm, Runtime};
use xtask::workspace::{self, Built};

pub use apps::source;
pub use run::{Finished, Run, wait_for};
pub use sheets::Launches;
pub use table::{Row, Table};
pub use truth::{Ran, Truth};

/// The error of a test that cannot run here.
#[derive(Debug)]
pub struct Skip(pub String);

impl fmt::Display for Skip {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

pub fn skip(reason: &str) -> anyhow::Error {
    Skip(reason.to_owned()).into()
}

/// The software between the application and the GPU.
#[derive(Clone, Copy, PartialEq)]
pub enum Stack {
    Rocm7,
    /// conda-forge's runtime. It has no aqlprofile, so `--rocm-root` lends it ROCm 7's.
    Rocm63,
    /// The rocprofiler-sdk under `ROCM_PATH`, with the ROCr beside it, else with the one of its generation.
    Sdk,
    /// ROCm 7.2 under the stand-in for ROCm 10.
    Rocm10,
}

impl Stack {
    pub const ALL: [Self; 4] = [Self::Rocm7, Self::Rocm63, Self::Sdk, Self::Rocm10];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rocm7 => "rocm7",
            Self::Rocm63 => "rocm6.3",
            Self::Sdk => "sdk",
            Self::Rocm10 => "rocm10",
        }
    }

    pub fn backend(self) -> &'static str {
        if self == Self::Sdk { "sdk" } else { "hsa" }
    }
}

/// The ROCm under `ROCM_PATH`, if it has rocprofiler-sdk.
pub fn sdk_root() -> Result<PathBuf> {
    (std::env::var_os("ROCM_PATH").map(PathBuf::from))
        .filter(|root| root.join("lib/librocprofiler-sdk.so").exists())
        .ok_or_else(|| skip("needs a rocprofiler-sdk under ROCM_PATH"))
}

pub fn rocm_6_3() -> Result<&'static Runtime> {
    static CONDA: OnceLock<Result<Option<Runtime>>> = OnceLock::new();
    shared(&CONDA, xtask::conda::runtime)?
        .as_ref()
        .ok_or_else(|| skip("needs micromamba"))
}

/// Makes a value once for all tests. If that fails, each of them fails with the cause.
fn shared<T>(cell: &'static OnceLock<Result<T>>, make: fn() -> Result<T>) -> Result<&'static T> {
    cell.get_or_init(make)
        .as_ref()
        .map_err(|error| anyhow!("set-up failed: {error:#}"))
}

/// A path in the reference material beside the checkout.
pub fn reference(path: &str) -> Result<PathBuf> {
    static DATA: LazyLock<PathBuf> = LazyLock::new(|| workspace::root().join("../shared/data"));
    Some(DATA.join(path))
        .filter(|path| path.exists())
        .ok_or_else(|| skip(&format!("needs ../shared/data/{path}")))
}

#[track_caller]
pub fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

pub struct Case {
    pub stack: Stack,
    pub rocm: &'static Rocm,
    pub runtime: Runtime,
    pub built: &'static Built,
    folder: TempDir,
}

impl Case {
    pub fn new(stack: Stack) -> Result<Self> {
        static ROCM: OnceLock<Result<Rocm>> = OnceLock::new();
        static BUILT: OnceLock<Result<Built>> = OnceLock::new();
        let rocm = shared(&ROCM, Rocm::find_or_fetch)?;
        let runtime = match stack {
            Stack::Rocm7 | Stack::Rocm10 => rocm.runtime.clone(),
            Stack::Rocm63 => rocm_6_3()?.clone(),
            Stack::Sdk => {
                let root = sdk_root()?;
                let is_old = root.join("lib/librocprofiler-sdk.so.0").exists();
                let base = if is_old && rocm.from_debian {
                    rocm_6_3()?
                } else {
                    &rocm.runtime
                };
                Runtime {
                    library_path: [&[root.join("lib")], &base.library_path[..]].concat(),
                    root,
                }
            }
        };
        let case = Self {
            stack,
            rocm,
            runtime,
            built: shared(&BUILT, workspace::build)?,
            folder: tempfile::tempdir()?,
        };
        fs::create_dir(case.path(""))?;
        Ok(case)
    }

    /// A path in the folder that programs run in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    /// The folder of the virtual GPUs' topology and log.
    pub fn machine(&self) -> PathBuf {
        self.folder.path().join("machine")
    }

    /// A command that runs on the given virtual GPUs. The log starts afresh.
    pub fn command(&self, gpus: &str, program: &Path) -> Result<Command> {
        let _ = fs::remove_dir_all(self.machine());
        fs::create_dir(self.machine())?;
        fs::write(self.machine().join("log"), "")?;
        let mut command = Command::new(program);
        self.runtime.apply(&mut command)?;
        self.built
            .attach_virtual_gpus(&mut command, gpus, &self.machine());
        if self.stack == Stack::Rocm10 {
            self.preload_rocm_10(&mut command)?;
        }
        command
            .current_dir(self.path(""))
            .env("TMPDIR", self.folder.path());
        command.env("XDG_CACHE_HOME", self.folder.path().join("cache"));
        if self.stack != Stack::Sdk {
            command.env_remove("ROCM_PATH");
        }
        command.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
        // The tests may themselves run in a job.
        let of_a_job = |name: &str| {
            ["SLURM_", "OMPI_", "PMI", "ROCR_VISIBLE", "HIP_VISIBLE"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| of_a_job(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// `rocprof-rs` with these flags, which are split at spaces.
    pub fn profiler(&self, gpus: &str, flags: &str) -> Result<Command> {
        let mut command = self.command(gpus, &self.built.profiler)?;
        command.args(flags.split_whitespace());
        Ok(command)
    }

    /// The command that profiles `app` into `out/run_*`, with mangled names as the log has them.
    pub fn profiling(
        &self,
        gpus: &str,
        flags: &str,
        app: &Path,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<Command> {
        let mut command =
            self.profiler(gpus, &format!("-d out -o run -M --kernel-trace {flags}"))?;
        if !flags.contains("--backend") {
            command.args(["--backend", self.stack.backend()]);
        }
        if self.stack == Stack::Rocm63 {
            command.arg("--rocm-root").arg(&self.rocm.runtime.root);
        }
        command
            .arg("--")
            .arg(app)
            .args(arguments.iter().map(|argument| argument.as_ref()));
        Ok(command)
    }

    /// Profiles `app`, which must succeed, and checks the files against the virtual GPU's log.
    pub fn profile(
        &self,
        gpus: &str,
        flags: &str,
        app: &Path,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<Profile> {
        let finished = self.profiling(gpus, flags, app, arguments)?.succeed()?;
        let profile = self.check(finished)?;
        let is_as_asked =
            flags.contains("--backend") || profile.run["backend"] == self.stack.backend();
        assert!(is_as_asked, "{}", profile.finished.stderr);
        Ok(profile)
    }

    /// Checks that the files in `out` hold exactly what the virtual GPU ran.
    pub fn check(&self, finished: Finished) -> Result<Profile> {
        let (truth, trace, run) = (
            self.truth()?,
            self.table("out/run_kernel_trace.csv")?,
            self.run_json()?,
        );
        assert!(run["complete"] == true, "{}", finished.stderr);
        let is_older = run["older_files"]
            .to_string()
            .contains("run_counter_collection.csv");
        let counters = self
            .table("out/run_counter_collection.csv")
            .ok()
            .filter(|_| !is_older);
        truth.check(&trace, counters.as_ref());
        Ok(Profile {
            finished,
            truth,
            trace,
            counters: counters.unwrap_or_default(),
            run,
        })
    }

    /// `rocprof-rs` on a machine with no ROCm and no GPU. The log stays as it is.
    pub fn offline(&self, words: &str) -> Command {
        let mut command = Command::new(&self.built.profiler);
        command
            .env_clear()
            .current_dir(self.path(""))
            .args(words.split_whitespace());
        command
    }

    pub fn merge(&self, flags: &str) -> Command {
        self.offline(&format!("merge {flags}"))
    }

    /// What a subcommand prints with `--format json`.
    pub fn json_of(&self, subcommand: &str, path: impl AsRef<OsStr>) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(
            &self
                .offline(subcommand)
                .arg(path)
                .args(["--format", "json"])
                .succeed()?
                .stdout,
        )?)
    }

    /// The message of a subcommand that must refuse its input.
    pub fn refused(&self, words: &str) -> Result<String> {
        let finished = self.offline(words).finish()?;
        assert!(
            finished.status.code() == Some(2) && finished.stdout.is_empty(),
            "{words}: {}{}",
            finished.status,
            finished.stderr
        );
        Ok(finished.stderr)
    }

    /// Runs a script of tests/browser on a page, in headless Chromium.
    pub fn browse(&self, script: &str, page: &str) -> Result<()> {
        let chromium = ["chromium", "chromium-browser", "google-chrome"]
            .into_iter()
            .find_map(xtask::process::which);
        let (chromium, packages) = chromium
            .zip(xtask::node::packages()?)
            .ok_or_else(|| skip("needs Chromium and npm"))?;
        let mut node = Command::new("node");
        node.arg(workspace::root().join("tests/browser").join(script))
            .arg(chromium)
            .arg(self.path(page))
            .env("NODE_PATH", packages)
            .succeed()
            .map(drop)
    }

    /// Profiles `app`, which must succeed, into `out/run_*` with only these flags. Returns what was said.
    pub fn count(
        &self,
        gpus: &str,
        flags: &str,
        app: &str,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<String> {
        let mut command = self.profiler(
            gpus,
            &format!(
                "-d out -o run -T --backend {} {flags} --",
                self.stack.backend()
            ),
        )?;
        let finished = command
            .arg(self.app(app)?)
            .args(arguments.iter().map(|argument| argument.as_ref()))
            .succeed()?;
        assert_eq!(self.truth()?.mistakes, [""; 0]);
        Ok(finished.stderr)
    }

    /// The message of a command line that must be refused before the application starts.
    pub fn refusal(&self, gpus: &str, flags: &str) -> Result<String> {
        let finished = self
            .profiler(gpus, &format!("{flags} -- touch started"))?
            .finish()?;
        assert!(
            finished.status.code() == Some(2) && !self.path("started").exists(),
            "{flags}: {}",
            finished.stderr
        );
        Ok(finished.stderr)
    }

    pub fn rocprofv3(&self) -> Result<PathBuf> {
        let root = &self.runtime.root;
        Some(root.join("bin/rocprofv3"))
            .filter(|peer| peer.exists() && root.join("lib/librocprofiler-sdk.so.1").exists())
            .ok_or_else(|| skip("needs ROCm 7's rocprofv3"))
    }

    /// The ROCTx libraries that there are here.
    pub fn roctx_libraries(&self) -> Result<Vec<PathBuf>> {
        let old = self
            .rocm
            .runtime
            .library("libroctx64.so.4")
            .map_or_else(xtask::debian::roctx, Ok)?;
        Ok([old]
            .into_iter()
            .chain(self.runtime.library("librocprofiler-sdk-roctx.so"))
            .collect())
    }

    /// Runs Python with the packages that read our files, and returns what it prints.
    pub fn python(&self, code: &str) -> Result<String> {
        let packages =
            xtask::python::packages()?.ok_or_else(|| skip("needs Python 3.10 with pip"))?;
        Ok(Command::new("python3")
            .args(["-c", code])
            .env("PYTHONPATH", packages)
            .current_dir(self.path(""))
            .succeed()?
            .stdout)
    }

    /// The folders of the launches that were recorded as `out/run`.
    pub fn launches(&self) -> Result<Vec<PathBuf>> {
        let names = self
            .list("out/run.shards")?
            .into_iter()
            .filter(|name| !name.starts_with('.'));
        Ok(names
            .map(|name| self.path("out/run.shards").join(name))
            .collect())
    }

    /// Waits until `count` processes of ending.hip are ready for a signal, and returns their ids.
    pub fn wait_until_ready(&self, count: usize) -> Result<Vec<Pid>> {
        wait_for("the application", || {
            let pid =
                |name: String| Some(Pid::from_raw(name.strip_prefix("ready-")?.parse().ok()?));
            Some(
                self.list("")
                    .ok()?
                    .into_iter()
                    .filter_map(pid)
                    .collect::<Vec<_>>(),
            )
            .filter(|pids| pids.len() >= count)
        })
    }

    pub fn table(&self, name: &str) -> Result<Table> {
        Table::read(&self.path(name))
    }

    pub fn run_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&fs::read(
            self.path("out/run_run.json"),
        )?)?)
    }

    pub fn truth(&self) -> Result<Truth> {
        Truth::read(&self.machine().join("log"))
    }

    /// The sorted names in a folder, hidden ones included.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let mut names: Vec<String> = fs::read_dir(self.path(folder))?
            .flatten()
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
        Ok(names)
    }
}

/// A profiled run whose files agree with the log.
pub struct Profile {
    pub finished: Finished,
    pub truth: Truth,
    pub trace: Table,
    pub counters: Table,
    pub run: serde_json::Value,
}

//! Disks, folders and programs that get in the way leave the application unharmed, and are named.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, chown};
use std::process::Command;

use anyhow::Result;

use crate::rig::{Case, Finished, Run, skip};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_shard_that_cannot_grow_keeps_what_fitted_and_states_the_loss,
        max_size_stops_the_recording_and_states_the_loss,
        a_disk_that_fills_up_keeps_the_shards_for_a_merge_elsewhere,
        odd_paths_and_arguments_reach_the_application_as_they_are,
    }
    on [Rocm7] {
        a_read_only_folder_is_refused_before_the_start_and_a_noexec_one_works,
        no_file_holds_a_secret_of_the_environment,
        children_that_never_use_the_gpu_leave_no_file_and_no_message,
        shards_go_after_a_complete_merge_if_asked,
    }
    on [NoRocm] {
        the_tool_library_is_never_where_another_user_can_write,
        a_static_or_setuid_program_runs_and_is_named_as_the_cause,
    }
}

fn assert_a_start_is_kept(case: &Case, finished: &Finished, cause: &str) -> Result<()> {
    assert!(
        finished
            .stderr
            .contains(&format!("records to its shard: {cause}")),
        "{}",
        finished.stderr
    );
    let grids = case
        .table("out/run_kernel_trace.csv")?
        .numbers("Grid_Size_X");
    assert!((500..20_000).contains(&grids.len()), "{} rows", grids.len());
    assert!(
        grids
            .iter()
            .zip(0..)
            .all(|(grid, index)| *grid == 64 * (1 + index % 97))
    );
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}

/// The limit on a file's size stands in for a quota, which makes the same call fail.
fn a_shard_that_cannot_grow_keeps_what_fitted_and_states_the_loss(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let mut command = case.profiling(
        "mi300x",
        "",
        "sh".as_ref(),
        &[&"-c", &"ulimit -f 400; exec $0 $1 many", &app, &module],
    )?;
    fs::remove_file(case.machine().join("log"))?;
    assert_a_start_is_kept(case, &command.succeed()?, "File too large")
}

fn max_size_stops_the_recording_and_states_the_loss(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let finished = case
        .profiling(
            "mi300x",
            "--max-size 200K --keep-shards=no --strict",
            &app,
            &[&module, &"many"],
        )?
        .finish()?;
    assert!(finished.status.code() == Some(125) && case.truth()?.kernels.len() == 20_000);
    let shards =
        fs::read_dir(&case.launches()?[0])?.map(|entry| entry.unwrap().metadata().unwrap().len());
    assert!(shards.max() <= Some(200 << 10));
    assert_a_start_is_kept(case, &finished, "it reached --max-size")
}

/// Runs a script with a file system of its own at `disk`. `$0` is rocprof-rs.
fn with_disk(
    case: &Case,
    options: &str,
    script: &str,
    arguments: &[&dyn AsRef<OsStr>],
) -> Result<Finished> {
    fs::create_dir_all(case.path("disk"))?;
    let mount = format!("mount -t tmpfs -o mode=755,{options} none disk");
    if Command::new("unshare")
        .args(["-rm", "sh", "-c", &mount])
        .current_dir(case.path(""))
        .succeed()
        .is_err()
    {
        return Err(skip("needs mount namespaces"));
    }
    let mut command = case.command("mi300x", "unshare".as_ref())?;
    command
        .args(["-rm", "sh", "-ec", &format!("{mount}; {script}")])
        .arg(&case.built.profiler);
    command
        .args(arguments.iter().map(|argument| argument.as_ref()))
        .finish()
}

fn a_disk_that_fills_up_keeps_the_shards_for_a_merge_elsewhere(case: &Case) -> Result<()> {
    let app = case.app("hsa_queues.cpp")?;
    let module = case.module("gfx942", "first", 1)?;
    let script =
        "$0 --backend $3 --tool-dir . -d disk -o run -- $1 $2 many; ls disk; $0 merge disk -d out";
    let finished = with_disk(
        case,
        "size=300k",
        script,
        &[&app, &module, &case.stack.backend()],
    )?;
    assert!(
        finished.status.success() && finished.stdout == "run.shards\n",
        "{}{}",
        finished.stdout,
        finished.stderr
    );
    assert!(
        finished
            .stderr
            .contains("this makes the files: rocprof-rs merge disk/run.shards/")
    );
    assert_a_start_is_kept(case, &finished, "No space left on device")
}

fn odd_paths_and_arguments_reach_the_application_as_they_are(case: &Case) -> Result<()> {
    let folder = OsStr::from_bytes(b"a b:c$LIB\xff");
    let word = OsStr::from_bytes(b"caf\xe9 'x\"");
    let mut command = case.profiler(
        "mi300x",
        &format!("--backend {} -M -o run -d", case.stack.backend()),
    )?;
    command
        .arg(folder)
        .args(["--", "sh", "-c", "printf %s \"$1\" > word; exec $0"])
        .arg(case.app("shapes.hip")?)
        .arg(word);
    let finished = command.succeed()?;
    fs::rename(case.path("").join(folder), case.path("out"))?;
    assert_eq!(fs::read(case.path("word"))?, word.as_bytes());
    case.check(finished).map(drop)
}

fn a_read_only_folder_is_refused_before_the_start_and_a_noexec_one_works(
    case: &Case,
) -> Result<()> {
    let app = case.app("shapes.hip")?;
    let refused = with_disk(case, "ro", "cd disk; $0 -- $1", &[&app])?;
    assert!(refused.status.code() == Some(125) && refused.stdout.is_empty());
    assert!(
        refused
            .stderr
            .contains("choose another folder with -d: Read-only file system"),
        "{}",
        refused.stderr
    );
    case.check(with_disk(
        case,
        "ro",
        "cd disk; $0 -M -d ../out -o run -- $1",
        &[&app],
    )?)?;
    case.check(with_disk(
        case,
        "noexec",
        "$0 -M -d disk -o run -- $1; cp disk/run_* out",
        &[&app],
    )?)?;
    let nowhere = with_disk(
        case,
        "noexec",
        "XDG_CACHE_HOME=disk TMPDIR=disk $0 -d disk -- $1",
        &[&app],
    )?;
    assert!(
        nowhere.status.code() == Some(125)
            && nowhere.stderr.contains("mounted noexec")
            && nowhere.stderr.contains("--tool-dir")
    );
    Ok(())
}

fn the_tool_library_is_never_where_another_user_can_write(case: &Case) -> Result<()> {
    fs::create_dir(case.path("open"))?;
    for (mode, is_safe) in [(0o777, false), (0o1777, true), (0o755, true)] {
        fs::set_permissions(case.path("open"), Permissions::from_mode(mode))?;
        let preload = case
            .profiler("", "-d open -- printenv LD_PRELOAD")?
            .succeed()?
            .stdout;
        assert_eq!(preload.contains("/open/"), is_safe, "{preload}");
        let chosen = case.profiler("", "--tool-dir open -- true")?.finish()?;
        assert_eq!(
            (
                chosen.status.success(),
                chosen.stderr.contains("another user can write")
            ),
            (is_safe, !is_safe)
        );
    }
    Ok(())
}

fn a_static_or_setuid_program_runs_and_is_named_as_the_cause(case: &Case) -> Result<()> {
    fs::write(case.path("main.c"), "int main(void) { return 4; }")?;
    let profile = |flag: &str| {
        Command::new("cc")
            .args(["main.c", flag])
            .current_dir(case.path(""))
            .succeed()?;
        if flag == "-pie" {
            chown(case.path("a.out"), Some(65534), None)
                .map_err(|_| skip("needs root, to make a setuid program"))?;
            fs::set_permissions(case.path("a.out"), Permissions::from_mode(0o4755))?;
        }
        let finished = case.profiler("mi300x", "-- ./a.out")?.finish()?;
        assert_eq!(finished.status.code(), Some(4));
        Ok::<_, anyhow::Error>(finished.stderr)
    };
    assert!(profile("-static")?.contains("./a.out is linked statically"));
    assert!(profile("-pie")?.contains("./a.out is setuid"));
    Ok(())
}

fn no_file_holds_a_secret_of_the_environment(case: &Case) -> Result<()> {
    case.check(
        case.profiling("mi300x", "--pmc SQ_WAVES", &case.app("shapes.hip")?, &[])?
            .env("HF_TOKEN", "hunter2")
            .succeed()?,
    )?;
    let found = |text: &str| {
        Command::new("grep")
            .args(["-rq", text])
            .arg(case.path("out"))
            .status()
            .unwrap()
            .success()
    };
    assert!(found("with_lds") && !found("hunter2"));
    Ok(())
}

fn children_that_never_use_the_gpu_leave_no_file_and_no_message(case: &Case) -> Result<()> {
    let script = "$0 2>/dev/null; for i in $(seq 300); do /bin/true; done";
    let profile = case.profile(
        "mi300x",
        "--log-level warning",
        "sh".as_ref(),
        &[&"-c", &script, &case.app("shapes.hip")?],
    )?;
    assert_eq!(
        (
            &*profile.finished.stderr,
            fs::read_dir(&case.launches()?[0])?.count()
        ),
        ("", 2)
    );
    Ok(())
}

fn shards_go_after_a_complete_merge_if_asked(case: &Case) -> Result<()> {
    case.profile(
        "mi300x",
        "--keep-shards=no --strict",
        &case.app("shapes.hip")?,
        &[],
    )?;
    assert_eq!(
        case.list("out")?,
        [
            "run_agent_info.csv",
            "run_kernel_trace.csv",
            "run_kernels.csv",
            "run_run.json"
        ]
    );
    Ok(())
}

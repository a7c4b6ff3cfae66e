//! The HTML page of `report` and `diff`. The scripts of tests/browser read it.

use std::fmt::Write;
use std::fs;

use anyhow::Result;
use serde_json::Value;

use crate::rig::{Case, MadeUpKernel, Run, reference};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        kernels_are_told_apart_in_a_browser,
        the_timeline_can_be_measured_in_a_browser,
        a_real_kernel_shows_its_limits_in_a_browser,
        a_real_trace_opens_in_a_browser,
        two_runs_stand_side_by_side_in_a_browser,
        a_large_job_opens_in_a_browser,
        the_page_of_a_long_run_is_aggregated,
    }
}

fn kernels_are_told_apart_in_a_browser(case: &Case) -> Result<()> {
    let kernels = [
        MadeUpKernel {
            name: "void at::native::vectorized_elementwise_kernel<4, \
                at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, \
                at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
            vgprs: 256,
            ..MadeUpKernel::HEALTHY
        },
        MadeUpKernel {
            name: "</script><img src=x onerror=alert(1)>\"'&",
            calls: 2,
            workgroups: 1,
            nanoseconds: 20_000_000,
            ..MadeUpKernel::HEALTHY
        },
        MadeUpKernel {
            name: "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<\
                float, float, float, at::native::binary_internal::MulFunctor<float> >, \
                std::array<char*, 3ul> >(int)",
            calls: 900,
            nanoseconds: 5000,
            ..MadeUpKernel::HEALTHY
        },
    ];
    case.make_up("training", &kernels)?;
    case.offline("report training --html page.html").succeed()?;
    case.browse("kernels.cjs", "page.html")
}

fn the_timeline_can_be_measured_in_a_browser(case: &Case) -> Result<()> {
    const ZERO: u64 = 1_000_000_000;
    let mut kernels = vec![("warm_up", 0, 5000)];
    kernels.extend((0..5).map(|index| ("tick", 5_079_000_000 + 10_000 * index, 5000)));
    kernels.push(("first", 5_200_000_000, 200_000_000));
    kernels.push(("second", 5_300_000_000, 200_000_000));
    // The GPU is 1.6% busy with these.
    kernels.extend((0..10_000).map(|index| ("sparse", 5_500_000_000 + 500_000 * index, 8000)));
    kernels.push(("last", 10_500_000_000, 1_949_079));
    let mut trace =
        "Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n".to_owned();
    for (id, (name, start, length)) in kernels.into_iter().enumerate() {
        let start = ZERO + start;
        writeln!(trace, "{id},1,1,{name},{start},{}", start + length)?;
    }
    let call = |name| {
        format!(
            "Function,Thread_Id,Start_Timestamp,End_Timestamp\n{name},7,1001000000,6001000000\n"
        )
    };
    fs::create_dir(case.path("run"))?;
    fs::write(case.path("run/1_kernel_trace.csv"), trace)?;
    fs::write(case.path("run/1_hip_api_trace.csv"), call("hipModuleLoad"))?;
    fs::write(case.path("run/1_hsa_api_trace.csv"), call("hsa_init"))?;
    case.offline("report run --html page.html").succeed()?;
    case.browse("timeline.cjs", "page.html")
}

fn browse_reference(case: &Case, folder: &str, flags: &str, script: &str) -> Result<()> {
    case.offline(&format!("report --html page.html {flags}"))
        .arg(reference(folder)?)
        .succeed()?;
    case.browse(script, "page.html")
}

fn a_real_kernel_shows_its_limits_in_a_browser(case: &Case) -> Result<()> {
    let folder = "counted/gemm-bf16-4096-mi325x";
    browse_reference(case, folder, "--dispatch 36", "limits.cjs")
}

fn a_real_trace_opens_in_a_browser(case: &Case) -> Result<()> {
    browse_reference(case, "real-gpus/flydsl-gfx950-flash", "", "any.cjs")
}

fn two_runs_stand_side_by_side_in_a_browser(case: &Case) -> Result<()> {
    let kernel = |name, nanoseconds| MadeUpKernel {
        name,
        nanoseconds,
        ..MadeUpKernel::HEALTHY
    };
    case.make_up("old", &[kernel("solve", 500_000)])?;
    case.make_up("new", &[kernel("solve", 1_000_000), kernel("pack", 10_000)])?;
    case.offline("diff old new --html page.html").succeed()?;
    case.browse("diff.cjs", "page.html")
}

fn a_large_job_opens_in_a_browser(case: &Case) -> Result<()> {
    xtask::large_run::write(&case.path("job_kernel_trace.csv"), 2000)?;
    case.offline("report job_kernel_trace.csv --html page.html")
        .succeed()?;
    case.browse("large.cjs", "page.html")
}

fn the_page_of_a_long_run_is_aggregated(case: &Case) -> Result<()> {
    case.make_up(
        "run",
        &[0, 1].map(|rank| MadeUpKernel {
            calls: 300_000,
            rank,
            ..MadeUpKernel::HEALTHY
        }),
    )?;
    case.offline("report run --html page.html").succeed()?;
    let page = fs::read_to_string(case.path("page.html"))?;
    let (_, data) = page.split_once("id=\"data\">").unwrap();
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0)?;
    let lanes = data["timeline"]["lanes"].as_array().unwrap().iter();
    let queues = lanes.filter(|lane| lane["kind"] == "queue");
    let boxes = queues.flat_map(|lane| lane["boxes"].as_array().unwrap().chunks(5));
    let counts: Vec<u64> = boxes.map(|fields| fields[3].as_u64().unwrap()).collect();
    assert!(counts.len() < 201_000);
    assert_eq!(counts.iter().sum::<u64>(), 600_000);
    assert_eq!(data["timeline"]["is_aggregated"], true);
    Ok(())
}

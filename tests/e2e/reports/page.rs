//! The HTML page of `rocprof-rs report`.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, MadeUpKernel, Run};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        the_page_works_in_a_browser,
        the_page_of_a_long_run_is_aggregated,
    }
}

fn the_page_works_in_a_browser(case: &Case) -> Result<()> {
    let hostile = "</script><img src=x onerror=alert(1)>\"'&";
    let kernels = [
        MadeUpKernel {
            name: "void tiles::multiply<float, 128, 128, tiles::Layout::RowMajor>(float const*, \
                float const*, float*)",
            vgprs: 256,
            ..MadeUpKernel::HEALTHY
        },
        MadeUpKernel {
            name: "scale",
            calls: 900,
            nanoseconds: 5000,
            rank: 1,
            ..MadeUpKernel::HEALTHY
        },
        MadeUpKernel {
            name: hostile,
            calls: 2,
            workgroups: 1,
            nanoseconds: 20_000_000,
            ..MadeUpKernel::HEALTHY
        },
    ];
    case.make_up(
        "run",
        &kernels.map(|kernel| MadeUpKernel {
            counters: &[("SQ_WAVES", 40_000.0)],
            ..kernel
        }),
    )?;
    case.offline("report run --html page.html").succeed()?;
    case.browse("kernels.cjs", "page.html")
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
    let data: serde_json::Value = serde_json::from_str(
        page.split("id=\"data\">")
            .nth(1)
            .unwrap()
            .split("</script>")
            .next()
            .unwrap(),
    )?;
    let boxes = data["timeline"]["lanes"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|lane| lane["boxes"].as_array().unwrap().chunks(5));
    let counts: Vec<u64> = boxes.map(|fields| fields[3].as_u64().unwrap()).collect();
    assert!(
        counts.len() < 201_000
            && counts.iter().sum::<u64>() == 600_000
            && data["timeline"]["is_aggregated"] == true
    );
    Ok(())
}

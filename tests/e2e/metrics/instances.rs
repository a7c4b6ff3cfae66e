//! Each instance of a block has its own value, and qualifiers choose among them.

use anyhow::Result;

use crate::counters::modelled;
use crate::rig::{Case, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        each_instance_of_each_block_has_its_own_value,
        qualifiers_choose_the_gpu_and_the_instance,
    }
}

/// The block numbers are the virtual GPU's, and the events AMD's.
fn each_instance_of_each_block_has_its_own_value(case: &Case) -> Result<()> {
    let counters = [
        ("TCC_HIT", 1, 17, 128),
        ("TCP_TOTAL_READ", 2, 28, 352),
        ("TA_TA_BUSY", 3, 13, 352),
        ("TD_TD_BUSY", 4, 1, 352),
        ("SPI_CSN_BUSY", 5, 48, 32),
        ("CPC_CPC_STAT_BUSY", 6, 25, 8),
        ("CPF_CPF_STAT_BUSY", 7, 23, 8),
    ];
    case.profile_with(
        "mi300x",
        &format!(
            "--per-instance --pmc {}",
            counters.map(|counter| counter.0).join(",")
        ),
        "shapes.hip",
        &[],
    )?;
    let instances = case.table("out/run_counter_instances.csv")?;
    let wide = case.table("out/run_counters.csv")?;
    let truth = case.truth()?;
    assert_eq!(wide.rows.len(), truth.kernels.len());
    for (dispatch, (ran, _, waves)) in wide.rows.iter().zip(&truth.kernels) {
        assert_eq!(dispatch.number("DurationNs"), ran.end - ran.start);
        for (name, block, event, count) in counters {
            let is_of_counter = |row: &&crate::rig::Row| {
                row.text("Counter_Name") == name
                    && row.text("Dispatch_Id") == dispatch.text("Dispatch_Id")
            };
            let rows: Vec<_> = instances.rows.iter().filter(is_of_counter).collect();
            let mut positions = Vec::new();
            for (index, row) in (0..).zip(&rows) {
                let [xcc, engine, instance] = ["XCC", "Shader_Engine", "Instance"]
                    .map(|axis| row.text(&format!("Dimension_{axis}")).parse().unwrap_or(0));
                let expected =
                    waves * (1000 * block + event) + 1000 * xcc + 100 * engine + instance;
                assert_eq!(
                    (row.number("Instance"), row.number("Counter_Value")),
                    (index, expected),
                    "{row:?}"
                );
                positions.push([xcc, engine, instance]);
            }
            assert!(positions.is_sorted_by(|one, next| one < next), "{name}");
            assert_eq!(rows.len(), count, "{name}");
            assert_eq!(
                dispatch.number(name),
                rows.iter()
                    .map(|row| row.number("Counter_Value"))
                    .sum::<u64>()
            );
        }
    }
    Ok(())
}

fn qualifiers_choose_the_gpu_and_the_instance(case: &Case) -> Result<()> {
    let flags =
        "--pmc SQ_WAVES:device=0 rocm:::TCC_HIT:device=1:instance=3 TCC_MISS[19] TCC_EA_RDREQ";
    let said = case.profile_with("mi300x,mi210", flags, "each_gpu.hip", &[])?;
    assert_says(&said, "TCC_EA_RDREQ is not known on gfx942");
    let table = case.table("out/run_counters.csv")?;
    let truth = case.truth()?;
    assert!(table.columns.len() > 4 && table.rows.len() >= 2);
    for row in &table.rows {
        let (ran, _, waves) = truth
            .kernels
            .iter()
            .find(|(ran, ..)| ran.start == row.number("Start_Timestamp"))
            .unwrap();
        let cells = ["SQ_WAVES", "TCC_HIT[3]", "TCC_MISS[19]", "TCC_EA_RDREQ"]
            .map(|name| row.text(name).parse::<u64>().ok());
        // An MI300X has 16 instances on each XCC, and an MI210 has 32 on its one.
        let expected = match ran.gpu {
            0 => [Some(*waves), None, Some(waves * 1019 + 1000 + 3), None],
            _ => [
                None,
                Some(waves * 1017 + 3),
                Some(waves * 1019 + 19),
                Some(modelled(*waves, 1, 38, [1, 1, 32])),
            ],
        };
        assert_eq!(cells, expected, "GPU {}", ran.gpu);
    }
    Ok(())
}

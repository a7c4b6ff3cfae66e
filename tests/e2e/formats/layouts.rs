//! rocpd and JSON have the layouts of rocprofv3's files.

use std::fs;

use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use crate::rig::formats::{json, query};
use crate::rig::{Case, Run, reference};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        rocpd_has_rocm_7_s_tables_and_views,
        json_has_rocprofv3_s_layout,
    }
}

fn profile_sample(case: &Case, flags: &str) -> Result<()> {
    case.profiler("mi300x", &format!("{flags} -d out -o run --"))?
        .arg(case.sample()?)
        .succeed()
        .map(drop)
}

fn rocpd_has_rocm_7_s_tables_and_views(case: &Case) -> Result<()> {
    let theirs: Value = serde_json::from_slice(&fs::read(reference(
        "rocprofv3/trace/trace_results.db.dump.json",
    )?)?)?;
    profile_sample(case, "-s -f rocpd")?;
    let suffix =
        query::<String>(case, "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")?.remove(0);
    let columns = |name: &str| {
        query::<String>(
            case,
            &format!("SELECT name FROM pragma_table_info('{name}')"),
        )
    };
    for (name, table) in theirs["tables"].as_object().unwrap() {
        let expected: Vec<&str> = table["columns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|column| column[0].as_str().unwrap())
            .collect();
        assert_eq!(
            columns(&format!("{}{suffix}", &name[..name.len() - suffix.len()]))?,
            expected
        );
    }
    for (name, view) in theirs["views"].as_object().unwrap() {
        assert_eq!(Value::from(columns(name)?), view["columns"], "{name}");
        let rows = query::<i64>(
            case,
            &format!("SELECT count(*) FROM (SELECT * FROM {name})"),
        )?[0];
        if [
            "processes",
            "samples",
            "kernels",
            "memory_copies",
            "top_kernels",
            "busy",
        ]
        .contains(&name.as_str())
        {
            assert_eq!(rows, view["row_count"], "{name}");
        }
    }
    let ours = Connection::open(case.path("out/run_results.db"))?;
    let kernels = &theirs["views"]["kernels"];
    for column in "name category duration grid_x workgroup_y lds_size vgpr_count \
        accum_vgpr_count sgpr_count static_lds_size agent_abs_index stream_id"
        .split(' ')
    {
        let index = kernels["columns"]
            .as_array()
            .unwrap()
            .iter()
            .position(|name| name == column)
            .unwrap();
        let found: String = ours.query_one(
            &format!(
                "SELECT json_group_array({column}) FROM \
            (SELECT * FROM kernels ORDER BY id)"
            ),
            [],
            |row| row.get(0),
        )?;
        assert_eq!(
            serde_json::from_str::<Value>(&found)?,
            kernels["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[index].clone())
                .collect::<Value>()
        );
    }
    Ok(())
}

fn assert_has_keys(ours: &Value, theirs: &Value, path: &str) {
    // Arguments and return values are not recorded.
    for (key, value) in theirs.as_object().into_iter().flatten().filter(|(key, _)| {
        !(key.starts_with("cereal_")
            || path == "hip_api" && ["retval", "stream_id"].contains(&key.as_str()))
    }) {
        assert!(ours.get(key).is_some(), "{path} has no {key}");
        assert_has_keys(&ours[key], value, key);
    }
}

fn json_has_rocprofv3_s_layout(case: &Case) -> Result<()> {
    let read = |name: &str| {
        Ok::<_, anyhow::Error>(
            serde_json::from_slice::<Value>(&fs::read(reference(name)?)?)?["rocprofiler-sdk-tool"]
                [0]
            .take(),
        )
    };
    let theirs = read("rocprofv3/trace/trace_results.json")?;
    let counted = read("rocprofv3/pmc/pmc_results.json")?;
    profile_sample(case, "-s --stats --pmc SQ_WAVES GRBM_COUNT -f json")?;
    let ours = json(case, "out/run_results.json")?["rocprofiler-sdk-tool"][0].take();
    for key in theirs.as_object().unwrap().keys() {
        assert!(ours.get(key).is_some(), "{key}");
    }
    for agent in 0..2 {
        let mut wanted = theirs["agents"][agent].clone();
        wanted
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "uuid" && key != "runtime_visibility");
        assert_has_keys(&ours["agents"][agent], &wanted, "agents");
        for key in [
            "capability",
            "fw_version",
            "workgroup_max_dim",
            "grid_max_size",
            "grid_max_dim",
        ] {
            assert_eq!(ours["agents"][agent][key], wanted[key], "{key}");
        }
    }
    assert_has_keys(&ours["strings"], &theirs["strings"], "strings");
    assert_has_keys(&ours["summary"][0], &theirs["summary"][0], "summary");
    assert_has_keys(&ours["counters"][0], &counted["counters"][0], "counters");
    for (list, records) in theirs["buffer_records"].as_object().unwrap() {
        assert!(ours["buffer_records"][list].is_array(), "{list}");
        assert_has_keys(&ours["buffer_records"][list][0], &records[0], list);
    }
    let values = |process: &Value| {
        let first = process["callback_records"]["counter_collection"]
            .as_array()
            .unwrap()
            .iter()
            .find(|record| record["dispatch_data"]["dispatch_info"]["dispatch_id"] == 1);
        first.unwrap()["records"]
            .as_array()
            .unwrap()
            .iter()
            .map(|record| record["value"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(values(&ours), values(&counted));
    Ok(())
}

//! What is known without any file: the counters and metrics of three architectures, and the hardware's limits.

use std::sync::LazyLock;

use crate::{Definition, Source};

/// A row per counter: its name, block, event number on each architecture (or `-`) and description.
const HARDWARE: &str = include_str!("builtin.tsv");
const DERIVED: &str = include_str!("derived.tsv");
/// The architectures that have built-in counters.
pub static ARCHITECTURES: LazyLock<Vec<&str>> =
    LazyLock::new(|| gpus::with_counter_table().collect());
/// The counters of these blocks also go by `NAME_sum`.
const SUMMED: [&str; 5] = ["TCA", "TCC", "TCP", "TA", "TD"];

/// The properties of an agent that expressions may use.
#[rustfmt::skip]
pub const CONSTANTS: [&str; 32] = [
    "array_count", "caches_count", "cpu_core_id_base", "cpu_cores_count", "cu_count", "cu_per_simd_array",
    "device_id", "domain", "drm_render_minor", "gds_size_in_kb", "gfx_target_version", "hive_id", "io_links_count",
    "lds_size_in_kb", "location_id", "max_engine_clk_ccompute", "max_engine_clk_fcompute", "max_slots_scratch_cu",
    "max_waves_per_simd", "mem_banks_count", "num_cp_queues", "num_gws", "num_sdma_engines",
    "num_sdma_queues_per_engine", "num_sdma_xgmi_engines", "num_xcc", "simd_arrays_per_engine", "simd_count",
    "simd_id_base", "simd_per_cu", "vendor_id", "wave_front_size",
];

/// How many counters a block counts at once, where aqlprofile cannot be asked.
pub fn slots(block: &str) -> usize {
    match block {
        "GC_NHTTLB" => 16,
        "SQ" | "SQG" => 8,
        "SPI" => 6,
        "TCC" | "TCP" | "TCA" | "GL1A" | "GL1C" | "GL2A" | "GL2C" => 4,
        "CHA" | "CHC" | "GLARBA" | "GLARBC" | "SP" => 4,
        "GC_CANE" => 1,
        _ => 2,
    }
}

pub fn definitions(arch: &str) -> Vec<Definition> {
    let Some(arch) = gpus::counter_table(arch) else {
        return Vec::new();
    };
    let mut headings = HARDWARE.split(['\t', '\n']).skip(2);
    let Some(column) = headings.position(|heading| heading == arch) else {
        return Vec::new();
    };
    let rows = |table: &'static str| {
        table
            .lines()
            .skip(1)
            .map(|row| row.split('\t').collect::<Vec<_>>())
    };
    let mut all = Vec::new();
    let mut add = |name: &str, source, description: &str| {
        all.push(Definition {
            name: name.to_owned(),
            source,
            description: description.to_owned(),
        });
    };
    for row in rows(HARDWARE) {
        let [name, block, events @ .., description] = row.as_slice() else {
            continue;
        };
        let Some(Ok(event)) = events.get(column).map(|event| event.parse()) else {
            continue;
        };
        add(
            name,
            Source::Hardware {
                block: (*block).to_owned(),
                event,
            },
            description,
        );
        if SUMMED.contains(block) {
            add(
                &format!("{name}_sum"),
                Source::Derived(format!("reduce({name},sum)")),
                &format!("{name} of all instances"),
            );
        }
    }
    for row in rows(DERIVED) {
        if let [name, architectures, expression, description] = row[..]
            && (architectures == "all" || architectures.split(' ').any(|known| known == arch))
        {
            add(name, Source::Derived(expression.to_owned()), description);
        }
    }
    all
}

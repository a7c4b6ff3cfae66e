//! What is known without any file of definitions: the built-in counters and metrics, and the sizes
//! of the hardware's blocks.

use std::sync::LazyLock;

use crate::definitions::{Definition, Source};

/// A row for each counter: its name, its block, its event number (or `-`) in each table that `gpus`
/// names, its unit and its description.
pub(crate) const HARDWARE: &str = include_str!("builtin.tsv");
/// A row for each metric: its name, the tables that it belongs to, its expression, its unit and
/// its description.
pub(crate) const DERIVED: &str = include_str!("derived.tsv");
/// The architectures that have built-in counters.
pub static ARCHITECTURES: LazyLock<Vec<&str>> =
    LazyLock::new(|| gpus::with_counter_table().collect());
/// The counters of these blocks also go by `NAME_sum`.
const SUMMED_BLOCKS: [&str; 5] = ["TCA", "TCC", "TCP", "TA", "TD"];

/// The properties of an agent that expressions may use.
pub const CONSTANTS: [&str; 32] = [
    "array_count",
    "caches_count",
    "cpu_core_id_base",
    "cpu_cores_count",
    "cu_count",
    "cu_per_simd_array",
    "device_id",
    "domain",
    "drm_render_minor",
    "gds_size_in_kb",
    "gfx_target_version",
    "hive_id",
    "io_links_count",
    "lds_size_in_kb",
    "location_id",
    "max_engine_clk_ccompute",
    "max_engine_clk_fcompute",
    "max_slots_scratch_cu",
    "max_waves_per_simd",
    "mem_banks_count",
    "num_cp_queues",
    "num_gws",
    "num_sdma_engines",
    "num_sdma_queues_per_engine",
    "num_sdma_xgmi_engines",
    "num_xcc",
    "simd_arrays_per_engine",
    "simd_count",
    "simd_id_base",
    "simd_per_cu",
    "vendor_id",
    "wave_front_size",
];

/// How many counters a block counts at once, for when aqlprofile cannot be asked.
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

/// Empty for an architecture that has no built-in counters.
pub fn definitions(arch: &str) -> Vec<Definition> {
    let Some(table) = gpus::counter_table(arch) else {
        return Vec::new();
    };
    let mut definitions = Vec::new();
    let mut add = |name: &str, source, description: &str| {
        definitions.push(Definition {
            name: name.to_owned(),
            source,
            description: description.to_owned(),
        });
    };
    let column = HARDWARE
        .split(['\t', '\n'])
        .position(|heading| heading == table);
    for row in rows(HARDWARE) {
        if let [name, block, .., description] = row[..]
            && let Some(Ok(event)) = column
                .and_then(|column| row.get(column))
                .map(|cell| cell.parse())
        {
            add(
                name,
                Source::Hardware {
                    block: block.to_owned(),
                    event,
                },
                description,
            );
            if SUMMED_BLOCKS.contains(&block) {
                let sum = Source::Derived(format!("reduce({name},sum)"));
                add(
                    &format!("{name}_sum"),
                    sum,
                    &format!("{name} of all instances"),
                );
            }
        }
    }
    for row in rows(DERIVED) {
        if let [name, tables, expression, _, description] = row[..]
            && includes(tables, table)
        {
            add(name, Source::Derived(expression.to_owned()), description);
        }
    }
    definitions
}

/// The cells of each row of a TSV file, without its headings.
pub(crate) fn rows(file: &str) -> impl Iterator<Item = Vec<&str>> {
    file.lines().skip(1).map(|row| row.split('\t').collect())
}

/// Whether a cell that is `all`, or lists tables with spaces between them, includes `table`.
pub(crate) fn includes(tables: &str, table: &str) -> bool {
    tables == "all" || tables.split(' ').any(|listed| listed == table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_table_that_gpus_names_has_counters() {
        for arch in gpus::with_counter_table() {
            assert!(
                definitions(arch)
                    .iter()
                    .any(|definition| definition.name == "SQ_WAVES"),
                "{arch}"
            );
        }
    }

    #[test]
    fn every_row_has_as_many_cells_as_there_are_headings() {
        for file in [HARDWARE, DERIVED] {
            let headings = file.lines().next().unwrap().split('\t').count();
            for row in rows(file) {
                assert_eq!(row.len(), headings, "{row:?}");
            }
        }
    }
}

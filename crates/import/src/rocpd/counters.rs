//! The counter values of a rocpd file's events.

use rusqlite::Row;
use shard::{Counter, CounterLayout, CounterValues, Instance, LayoutId, Record};

use super::conversion::NewShard;
use super::rows::{Result, json};

/// For each event, its GPU and a JSON object of each counter's sum, with enough digits to be read
/// back exactly.
pub const SUMS: &str = "
    SELECT event_id, c.agent_id AS counted_on,
           json_group_object(c.name, iif(total IS NULL, 'NaN', printf('%!.17g', total))) AS sums
    FROM (SELECT event_id, pmc_id, sum(value) AS total
          FROM rocpd_pmc_event GROUP BY event_id, pmc_id)
    JOIN rocpd_info_pmc c ON c.id = pmc_id GROUP BY event_id";

/// The values in a row's `sums`, if it has any. `counters_of` is where the shard's request lists
/// their names.
pub fn values(
    row: &Row,
    shard: &mut NewShard,
    counters_of: fn(&mut launch::Request) -> &mut Vec<String>,
) -> Result<Option<CounterValues<'static>>> {
    let sums = json(row, "sums")?;
    let Some(sums) = sums.as_object() else {
        return Ok(None);
    };
    let id = LayoutId(shard.layouts.len() as u32);
    let layout = *shard
        .layouts
        .entry(sums.keys().cloned().collect())
        .or_insert_with_key(|names| {
            shard
                .definitions
                .append(&Record::CounterLayout(layout(id, names)));
            id
        });
    let listed = counters_of(&mut shard.request);
    for name in sums.keys() {
        if !listed.contains(name) {
            listed.push(name.clone());
        }
    }
    let reals = sums.values().map(|sum| {
        sum.as_str()
            .and_then(|sum| sum.parse().ok())
            .unwrap_or(f64::NAN)
    });
    Ok(Some(CounterValues {
        layout,
        values: reals.map(f64::to_bits).collect(),
    }))
}

/// A layout with one real value for each name.
fn layout(id: LayoutId, names: &[String]) -> CounterLayout {
    let counter = |name: &String| Counter {
        name: name.clone(),
        dimensions: Vec::new(),
        is_real: true,
    };
    let instance = |counter| Instance {
        counter,
        position: Vec::new(),
    };
    CounterLayout {
        id,
        counters: names.iter().map(counter).collect(),
        instances: (0..names.len() as u32).map(instance).collect(),
    }
}

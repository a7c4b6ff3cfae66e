//! Inserting into one of rocpd's tables: a row at a time for descriptions, and in batches for
//! records.

use std::path::Path;

use rusqlite::types::{ToSql, Value};
use rusqlite::{Connection, OpenFlags, Result};

use super::schema;

/// One statement for many rows saves most of the cost of each.
const BATCH_ROWS: usize = 64;

/// The tables that grow with the length of a run.
#[derive(Clone, Copy)]
pub enum Bulk {
    Event,
    Dispatch,
    Region,
    CounterValue,
}

/// For each of those tables, its name and the columns that are filled.
const BULK: [(&str, &str); 4] = [
    (
        "event",
        "id, category_id, stack_id, parent_stack_id, correlation_id",
    ),
    (
        "kernel_dispatch",
        "id, nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, end, \
         private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, \
         workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id",
    ),
    ("region", "nid, pid, tid, start, end, name_id, event_id"),
    ("pmc_event", "event_id, pmc_id, value"),
];

#[derive(Default)]
struct Batch {
    values: Vec<Value>,
    rows: usize,
    /// The statement that inserts a full batch.
    statement: Option<String>,
}

pub struct Database {
    connection: Connection,
    suffix: String,
    batches: [Batch; BULK.len()],
}

impl Database {
    pub fn create(path: &Path, guid: &str) -> Result<Self> {
        // Nothing else has the file until it is renamed, and a cluster's file system may not lock.
        let connection = Connection::open_with_flags_and_vfs(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            "unix-none",
        )?;
        connection.execute_batch(
            "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;",
        )?;
        connection.execute_batch(&schema::definitions(guid))?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self {
            connection,
            suffix: schema::suffix(guid),
            batches: Default::default(),
        })
    }

    fn statement(&self, table: &str, columns: &str, rows: usize) -> String {
        let row = format!("({})", vec!["?"; columns.split(',').count()].join(","));
        format!(
            "INSERT INTO rocpd_{table}{} ({columns}) VALUES {}",
            self.suffix,
            vec![row; rows].join(",")
        )
    }

    /// Returns the row's id.
    pub fn insert(&self, table: &str, columns: &str, values: &[&dyn ToSql]) -> Result<i64> {
        self.connection
            .prepare_cached(&self.statement(table, columns, 1))?
            .insert(values)
    }

    /// `change` is what follows `SET`.
    pub fn update(&self, table: &str, change: &str, values: &[&dyn ToSql]) -> Result<()> {
        let statement = format!("UPDATE rocpd_{table}{} SET {change}", self.suffix);
        self.connection
            .prepare_cached(&statement)?
            .execute(values)
            .map(drop)
    }

    /// Adds a row to its table's batch.
    pub fn add(
        &mut self,
        table: Bulk,
        values: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Result<()> {
        let batch = &mut self.batches[table as usize];
        batch.values.extend(values.into_iter().map(Into::into));
        batch.rows += 1;
        if batch.rows == BATCH_ROWS {
            self.flush(table as usize)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, index: usize) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batches[index]);
        let (table, columns) = BULK[index];
        let statement = batch
            .statement
            .take()
            .filter(|_| batch.rows == BATCH_ROWS)
            .unwrap_or_else(|| self.statement(table, columns, batch.rows));
        self.connection
            .prepare_cached(&statement)?
            .execute(rusqlite::params_from_iter(&batch.values))?;
        batch.values.clear();
        self.batches[index] = Batch {
            rows: 0,
            statement: Some(statement),
            ..batch
        };
        Ok(())
    }

    pub fn close(mut self) -> Result<()> {
        for index in 0..BULK.len() {
            if self.batches[index].rows > 0 {
                self.flush(index)?;
            }
        }
        self.connection.execute_batch("COMMIT")?;
        self.connection.close().map_err(|(_, error)| error)
    }
}

//! Writing CSV as rocprofv3 does: text always in quotes, numbers never.

use std::io::Write;

use ::csv::{ByteRecord, QuoteStyle, Writer, WriterBuilder};
use anyhow::{Context, Result};

use crate::staging::Draft;
use crate::{Value, numbers};

const BUFFER_BYTES: usize = 256 << 10;

pub enum Cell<'a> {
    /// Not measured.
    Empty,
    Integer(u64),
    /// With as many digits as it needs.
    Real(f64),
    /// As rocprofv3 writes numbers that may have fractions.
    Fixed(Value),
    /// Written already.
    Number(&'a str),
    Text(&'a str),
}

impl From<u64> for Cell<'_> {
    fn from(value: u64) -> Self {
        Self::Integer(value)
    }
}

impl From<Value> for Cell<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Count(count) => Self::Integer(count),
            Value::Real(real) => Self::Real(real),
            Value::Undefined => Self::Empty,
        }
    }
}

impl From<u32> for Cell<'_> {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

pub struct Table {
    cannot_write: String,
    writer: Writer<Draft>,
    record: ByteRecord,
    field: Vec<u8>,
}

impl Table {
    pub fn new<'a>(draft: Draft, columns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        // The writer's own styles go by what a field looks like, and would leave a host called 42 bare.
        let mut builder = WriterBuilder::new();
        builder.quote_style(QuoteStyle::Never).buffer_capacity(BUFFER_BYTES);
        let (cannot_write, writer) = (draft.cannot_write(), builder.from_writer(draft));
        let mut table = Self { cannot_write, writer, record: ByteRecord::new(), field: Vec::new() };
        table.row(columns.into_iter().map(Cell::Text))?;
        Ok(table)
    }

    pub fn row<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        self.record.clear();
        cells.into_iter().for_each(|cell| self.push(&cell));
        self.writer.write_byte_record(&self.record).with_context(|| self.cannot_write.clone())
    }

    fn push(&mut self, cell: &Cell<'_>) {
        let mut digits = itoa::Buffer::new();
        self.field.clear();
        match *cell {
            Cell::Empty => {}
            Cell::Integer(value) => return self.record.push_field(digits.format(value).as_bytes()),
            Cell::Number(number) => self.field.extend_from_slice(number.as_bytes()),
            Cell::Real(value) => drop(write!(self.field, "{value}")),
            Cell::Fixed(Value::Count(count @ 1..)) => {
                self.field.extend_from_slice(digits.format(count).as_bytes());
                self.field.extend_from_slice(b".000000");
            }
            Cell::Fixed(value) => {
                self.field.extend(value.real().map(numbers::fixed).unwrap_or_default().bytes())
            }
            Cell::Text(text) => {
                // Each piece ends in a quote: the closing one, or the first of a doubled pair.
                for piece in text.split('"') {
                    self.field.push(b'"');
                    self.field.extend_from_slice(piece.as_bytes());
                    self.field.push(b'"');
                }
            }
        }
        self.record.push_field(&self.field);
    }

    pub fn finish(self) -> Result<Draft> {
        self.writer.into_inner().map_err(|failure| failure.into_error()).context(self.cannot_write)
    }
}

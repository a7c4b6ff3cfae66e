//! `report --html`: one page that needs nothing else.

mod budget;
mod charts;
mod document;
mod series;
mod thread_boxes;
mod threads;
mod timeline;

pub use document::page;

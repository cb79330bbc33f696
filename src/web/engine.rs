//! The WebAssembly module behind the npm package and the playground. `pkg/src` wraps it.

mod buffers;
mod catalog;
mod files;
mod graph;
mod lab;
mod links;
mod problem;
mod rest;
mod trace;
mod tuning;
mod values;

fn main() {
    problem::report_panics();
}

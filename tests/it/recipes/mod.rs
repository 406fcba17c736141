//! The recipes of `docs/recipes.md`, on the programs that they are for. Only addresses, names and periods are changed.

mod flows;
mod freeradius;
mod month;
pub mod nas;
mod netflow;
mod shippers;

use std::fs;

use crate::docs::blocks;
use crate::support::*;

const PAGE: &str = include_str!("../../../docs/recipes.md");

/// One section of the page.
struct Recipe(&'static str);

impl Recipe {
    fn all() -> impl Iterator<Item = Self> {
        PAGE.split("\n## ").skip(1).map(Self)
    }

    fn named(heading: &str) -> Self {
        Self::all().find(|recipe| recipe.0.lines().next() == Some(heading)).unwrap()
    }

    fn block(&self, language: &'static str) -> &'static str {
        blocks(self.0, language).next().unwrap()
    }

    /// A pipeline with the recipe's config and subscriber table.
    fn job(&self, partitions: i32) -> Job {
        let job = Job::new(partitions).with(self.block("toml"));
        fs::write(job.folder.path().join("subscribers.csv"), blocks(self.0, "csv").collect::<String>()).unwrap();
        job
    }
}

/// Fails if `from` is not there, so that a changed recipe never sends a test to the address on the page.
#[track_caller]
fn replace(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} in:\n{text}");
    text.replace(from, to)
}

#[test]
fn each_recipes_records_give_its_result_from_a_file_and_from_kafka() {
    assert_eq!(Recipe::all().count(), 6);
    for recipe in Recipe::all() {
        let (job, records, result) = (recipe.job(2), recipe.block("json"), recipe.block("text"));
        let fields = "subscriber,up_bytes,down_bytes";
        fs::write(job.folder.path().join("input"), records).unwrap();
        assert_eq!(job.call(&["sum", "input", "--fields", fields]).succeeds().stdout, result);
        job.call(&["send", "input"]).succeeds();
        job.finish().says(&[&format!("read {} records", records.lines().count()), " 0 rejected"]);
        assert_eq!(job.call(&["totals", "--fields", fields]).succeeds().stdout, result);
    }
}

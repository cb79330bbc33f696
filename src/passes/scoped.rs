//! A hash table of what is in scope, for passes that look instructions up by what they compute.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

pub fn hash(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key)
}

pub struct Scoped<T> {
    table: HashTable<u32>,
    /// Oldest first, each with its hash.
    entries: Vec<(u64, T)>,
    /// How many entries there were as each open region began.
    scopes: Vec<usize>,
}

impl<T> Default for Scoped<T> {
    fn default() -> Self {
        Scoped { table: HashTable::new(), entries: Vec::new(), scopes: Vec::new() }
    }
}

impl<T> Scoped<T> {
    pub fn insert(&mut self, hash: u64, entry: T) {
        self.entries.push((hash, entry));
        self.table.insert_unique(hash, self.entries.len() as u32 - 1, |&index| self.entries[index as usize].0);
    }

    /// Any entry that `matches`.
    pub fn find(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<&T> {
        self.table
            .find(hash, |&index| matches(&self.entries[index as usize].1))
            .map(|&index| &self.entries[index as usize].1)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, count: usize) {
        for (index, (hash, _)) in (count as u32..).zip(self.entries.drain(count..)) {
            self.table.find_entry(hash, |&other| other == index).into_iter().for_each(|found| _ = found.remove());
        }
    }

    pub fn enter(&mut self) {
        self.scopes.push(self.entries.len());
    }

    /// Forgets what the region added, unless it `dissolves`.
    pub fn leave(&mut self, dissolves: bool) {
        if let Some(count) = self.scopes.pop().filter(|_| !dissolves) {
            self.truncate(count);
        }
    }
}

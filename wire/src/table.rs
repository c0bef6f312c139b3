//! A map that cannot grow without end.

use std::borrow::Borrow;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// Keeps the newest entries, up to a limit, and counts those that it had to drop.
#[derive(Debug)]
pub struct Table<K, V> {
    entries: HashMap<K, V>,
    order: VecDeque<K>,
    limit: usize,
    dropped: u64,
}

impl<K: Hash + Eq + Clone, V> Table<K, V> {
    /// An empty table that holds at most `limit` entries.
    pub fn new(limit: usize) -> Self {
        Self {
            entries: HashMap::new(),
            order: VecDeque::new(),
            limit,
            dropped: 0,
        }
    }

    /// Adds or replaces an entry, and says whether the key is new.
    pub fn insert(&mut self, key: K, value: V) -> bool {
        if self.entries.insert(key.clone(), value).is_some() {
            return false;
        }
        self.order.push_back(key);
        if self.order.len() > self.limit
            && let Some(oldest) = self.order.pop_front()
        {
            self.entries.remove(&oldest);
            self.dropped += 1;
        }
        true
    }

    /// Looks an entry up.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key)
    }

    /// Looks an entry up, to change it.
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.entries.get_mut(key)
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.order
            .iter()
            .filter_map(|key| self.entries.get_key_value(key))
    }

    /// Visits the entries, oldest first, to change them.
    pub fn update(&mut self, mut change: impl FnMut(&K, &mut V)) {
        for key in &self.order {
            if let Some(value) = self.entries.get_mut(key) {
                change(key, value);
            }
        }
    }

    /// Removes the entries that `keep` turns down. They do not count as dropped.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        self.entries.retain(|key, value| keep(key, value));
        self.order.retain(|key| self.entries.contains_key(key));
    }

    /// How many entries were pushed out by newer ones.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

//! Puts scenarios into as few groups as their footprints allow.

use std::collections::{BTreeMap, HashMap};

use super::footprint::Footprint;

/// A group that fails is halved, and a client that hangs costs a timeout at each halving.
const MOST_EDITS: usize = 40;
/// A smaller group would cost more if it failed than it saves if it passes.
pub const FEWEST_MEMBERS: usize = 3;

struct Group<T> {
    edits: BTreeMap<String, String>,
    members: Vec<T>,
}

impl<T> Group<T> {
    /// How many keys the group would gain, unless one of them has another value here.
    fn growth(&self, edits: &BTreeMap<String, String>) -> Option<usize> {
        let mut new = 0;
        for (key, value) in edits {
            match self.edits.get(key) {
                Some(own) if own != value => return None,
                Some(_) => {}
                None => new += 1,
            }
        }
        (self.edits.len() + new <= MOST_EDITS).then_some(new)
    }
}

/// The groups, in the order of their first members. An item with no footprint is one by itself.
pub fn pack<T>(items: impl IntoIterator<Item = (T, Option<Footprint>)>) -> Vec<Vec<T>> {
    let mut groups = Vec::<Group<T>>::new();
    let mut on_ground = HashMap::<String, Vec<usize>>::new();
    for (item, footprint) in items {
        let Some(Footprint { ground, edits }) = footprint else {
            groups.push(Group {
                edits: BTreeMap::new(),
                members: vec![item],
            });
            continue;
        };
        let candidates = on_ground.entry(ground).or_default();
        // A group that has its edits already takes it for nothing.
        let growths =
            (candidates.iter()).filter_map(|index| Some((groups[*index].growth(&edits)?, *index)));
        match growths.min() {
            Some((_, index)) => {
                groups[index].edits.extend(edits);
                groups[index].members.push(item);
            }
            None => {
                candidates.push(groups.len());
                let members = vec![item];
                groups.push(Group { edits, members });
            }
        }
    }
    groups.into_iter().map(|group| group.members).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_item_is_in_one_group_whose_members_agree(
            items in prop::collection::vec(
                prop::option::of(("[ab]", prop::collection::btree_map("[k-n]", "[01]", 0..3))),
                0..30,
            ),
        ) {
            let footprint = |(ground, edits)| Footprint { ground, edits };
            let groups = pack(items.iter().cloned().map(|it| it.map(footprint)).enumerate());
            let mut all = groups.concat();
            all.sort_unstable();
            prop_assert_eq!(all, Vec::from_iter(0..items.len()));
            for group in groups.iter().filter(|group| group.len() > 1) {
                let members = Vec::from_iter(group.iter().map(|index| items[*index].as_ref().unwrap()));
                for (ground, edits) in &members {
                    for (other_ground, others) in &members {
                        prop_assert_eq!(ground, other_ground);
                        prop_assert!(edits.iter().all(|(key, value)| others.get(key).is_none_or(|it| it == value)));
                    }
                }
            }
        }
    }
}

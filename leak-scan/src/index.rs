//! A hash index from any eight bytes of a form to their place in it.

use std::ops::Range;

use crate::form::Form;

/// The number of bytes that one probe looks up.
pub(crate) const GRAM: usize = 8;
const NONE: u32 = u32::MAX;
/// The low bits of a hash choose two bits in a word of the filter, so that few probes get past it.
/// The rest choose the word, which two buckets share.
const BIT_CHOICES: u32 = 12;

#[derive(Clone)]
struct Slot {
    gram: u64,
    form: u32,
    offset: u32,
    next: u32,
}

#[derive(Clone)]
pub(crate) struct Index {
    forms: Vec<Form>,
    filter: Vec<u64>,
    buckets: Vec<u32>,
    slots: Vec<Slot>,
    shift: u32,
    /// Probing at this interval lands inside even the shortest hit.
    pub stride: usize,
    /// How far a match can extend from a probe, in either direction.
    pub reach: usize,
}

impl Index {
    pub fn new(forms: Vec<Form>) -> Self {
        let shortest = forms.iter().map(|form| form.shortest_hit).min();
        let stride = shortest.map_or(GRAM, |shortest| shortest - GRAM + 1);
        let count = slots_for(&forms, stride);
        let bucket_bits = count.next_power_of_two().trailing_zeros().max(4);
        let mut index = Self {
            filter: vec![0; 1 << (bucket_bits - 1)],
            buckets: vec![NONE; 1 << bucket_bits],
            slots: Vec::with_capacity(count),
            shift: 64 - (bucket_bits - 1) - BIT_CHOICES,
            stride,
            reach: GRAM,
            forms: Vec::with_capacity(forms.len()),
        };
        forms.into_iter().for_each(|form| index.add(form));
        index
    }

    /// Adds forms. The table is made anew only when they need a shorter stride or twice the room.
    pub fn extend(&mut self, forms: Vec<Form>) {
        let keeps_stride = |form: &Form| form.shortest_hit - GRAM + 1 >= self.stride;
        let fits = !self.is_empty()
            && forms.iter().all(keeps_stride)
            && self.slots.len() + slots_for(&forms, self.stride) <= self.buckets.len();
        if fits {
            forms.into_iter().for_each(|form| self.add(form));
        } else {
            *self = Self::new(self.forms.drain(..).chain(forms).collect());
        }
    }

    fn add(&mut self, form: Form) {
        for offset in probed_offsets(&form, self.stride) {
            if let Some(gram) = gram_at(&form.bytes, offset) {
                self.insert(gram, self.forms.len() as u32, offset as u32);
            }
        }
        self.reach = self.reach.max(form.bytes.len() + GRAM);
        self.forms.push(form);
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    fn insert(&mut self, gram: u64, form: u32, offset: u32) {
        let hash = self.hash(gram);
        self.filter[hash >> BIT_CHOICES] |= bits(hash);
        let bucket = &mut self.buckets[hash >> (BIT_CHOICES - 1)];
        let next = std::mem::replace(bucket, self.slots.len() as u32);
        self.slots.push(Slot {
            gram,
            form,
            offset,
            next,
        });
    }

    #[inline]
    fn hash(&self, gram: u64) -> usize {
        (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    /// False for nearly every gram that no form holds.
    #[inline]
    pub fn may_hold(&self, gram: u64) -> bool {
        let hash = self.hash(gram);
        self.filter[hash >> BIT_CHOICES] & bits(hash) == bits(hash)
    }

    /// Each form that holds `gram`, with the offset at which it does.
    pub fn places(&self, gram: u64) -> impl Iterator<Item = (&Form, usize)> {
        let slot = |position: u32| self.slots.get(position as usize);
        let first = slot(self.buckets[self.hash(gram) >> (BIT_CHOICES - 1)]);
        std::iter::successors(first, move |previous| slot(previous.next))
            .filter(move |slot| slot.gram == gram)
            .map(|slot| (&self.forms[slot.form as usize], slot.offset as usize))
    }
}

/// A hit is found by the first probe inside it, which is never in a form's last bytes.
fn probed_offsets(form: &Form, stride: usize) -> Range<usize> {
    form.secret_from..form.bytes.len() - form.shortest_hit + stride
}

fn slots_for(forms: &[Form], stride: usize) -> usize {
    let each = forms.iter().map(|form| probed_offsets(form, stride).len());
    each.sum()
}

#[inline]
fn bits(hash: usize) -> u64 {
    1 << (hash % 64) | 1 << (hash / 64 % 64)
}

#[inline]
pub(crate) fn gram_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

//! The wanted paths of a JSON object, as a tree.

use crate::record::fields::{Slot, UNMAPPED};

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// Where the value here goes, or [`UNMAPPED`].
    pub slot: Slot,
    pub children: Vec<(Box<[u8]>, Node)>,
    /// The [`tag`] of each child's key.
    pub tags: Vec<u64>,
}

/// A key's length and first seven bytes, given the eight bytes from its start.
#[inline(always)]
fn tag(start: [u8; 8], len: usize) -> u64 {
    u64::from_le_bytes(start) & ((1 << (8 * len.min(7))) - 1) | (len as u64) << 56
}

impl Node {
    #[inline]
    pub fn position(&self, key: &[u8]) -> Option<usize> {
        self.children.iter().position(|(name, _)| **name == *key)
    }

    /// The same for a key within padded bytes. Keys in changing order would make a guess of each comparison's branch.
    #[inline(always)]
    pub fn position_of(&self, bytes: &[u8], start: usize, end: usize) -> Option<usize> {
        let wanted = tag(bytes[start..start + 8].try_into().expect("8 bytes"), end - start);
        let pick = |found, (at, &tag)| std::hint::select_unpredictable(tag == wanted, at, found);
        let likely = self.tags.iter().enumerate().fold(usize::MAX, pick);
        let key = &bytes[start..end];
        if *self.children.get(likely)?.0 == *key { Some(likely) } else { self.position(key) }
    }

    fn child(&mut self, key: &str) -> &mut Self {
        let position = self.position(key.as_bytes()).unwrap_or_else(|| {
            self.tags.push(tag(std::array::from_fn(|at| *key.as_bytes().get(at).unwrap_or(&0)), key.len()));
            self.children.push((key.as_bytes().into(), Self::default()));
            self.children.len() - 1
        });
        &mut self.children[position].1
    }
}

#[derive(Clone, Debug)]
pub(in crate::record) struct Paths {
    pub(super) root: Node,
    wrapper: Option<&'static str>,
    slots: usize,
}

impl Paths {
    /// A wanted value may also come as an object that holds it under the key `wrapper`.
    pub fn new(wrapper: Option<&'static str>) -> Self {
        Self { root: Node::default(), wrapper, slots: UNMAPPED + 1 }
    }

    /// The slot for a top-level key, or for a JSON Pointer.
    pub fn want(&mut self, path: &str) -> Result<Slot, String> {
        if path.is_empty() {
            return Err("the path is empty: give a top-level key, or a JSON Pointer such as \"/user/msisdn\"".into());
        }
        let node = self.keys(path).iter().fold(&mut self.root, |node, key| node.child(key));
        if node.slot == UNMAPPED {
            node.slot = self.slots;
            if let Some(wrapper) = self.wrapper {
                node.child(wrapper).slot = self.slots;
            }
            self.slots += 1;
        }
        Ok(node.slot)
    }

    /// Lets the top-level key `other` fill the slot of `key`, if only that one of the two is wanted.
    pub fn alias(&mut self, key: &str, other: &str) {
        if let (Some(at), None) = (self.root.position(key.as_bytes()), self.root.position(other.as_bytes())) {
            self.root.child(other).slot = self.root.children[at].1.slot;
        }
    }

    /// The keys that lead to a path's value, outermost first.
    pub fn keys(&self, path: &str) -> Vec<String> {
        let mut keys: Vec<String> = match path.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(|key| key.replace("~1", "/").replace("~0", "~")).collect(),
            None => vec![path.into()],
        };
        if keys.len() > 1 && keys.last().map(String::as_str) == self.wrapper {
            keys.pop();
        }
        keys
    }

    pub fn slots(&self) -> usize {
        self.slots
    }
}

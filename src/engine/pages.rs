//! A vector that grows by pages of one size.
//!
//! Nothing is copied as it grows, and what a closed window frees fits the next one exactly. With plain vectors, the
//! allocator held half as much again as the state.

use std::ops::{Index, IndexMut};

use super::prefetch;

const PAGE: usize = 512;

#[derive(Clone, Debug)]
pub struct Pages<T> {
    /// Those before position `len` are full, and those after it empty.
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), len: 0 }
    }
}

impl<T> Pages<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.len / PAGE == self.pages.len() {
            // The first page starts small, since a hopping window has very many small tables.
            self.pages.reserve_exact(usize::from(self.len == 0));
            self.pages.push(Vec::with_capacity(self.len.min(PAGE)));
        }
        self.pages[self.len / PAGE].push(item);
        self.len += 1;
    }

    #[inline]
    pub fn get_mut(&mut self, at: usize) -> Option<&mut T> {
        self.pages.get_mut(at / PAGE)?.get_mut(at % PAGE)
    }

    #[inline]
    pub fn prefetch(&self, at: usize) {
        if let Some(page) = self.pages.get(at / PAGE) {
            prefetch(page.as_ptr().wrapping_add(at % PAGE));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.pages.iter().flatten()
    }

    /// Keeps the pages. The iterator must be run to its end.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.len = 0;
        self.pages.iter_mut().flat_map(|page| page.drain(..))
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, at: usize) -> &T {
        &self.pages[at / PAGE][at % PAGE]
    }
}

impl<T> IndexMut<usize> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.pages[at / PAGE][at % PAGE]
    }
}

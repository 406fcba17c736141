//! A hash index of positions in a vector.
//!
//! Unlike a library's, it can look ahead: a batch of look-ups asks for all the memory that it will need, and then waits
//! for it once. With millions of subscribers that makes updates three times as fast.

use wide::u32x8;

/// A slot is 0, or [`USED`], as many bits of the hash as there is room for, and a position.
/// A full group overflows into the next. Nothing is ever removed.
#[derive(Clone, Debug, Default)]
pub struct Positions {
    /// None, or a power of two of them.
    groups: Vec<u32x8>,
}

const USED: u32 = 1 << 31;
const GROUP: usize = 8;

impl Positions {
    /// The `n`th hash is that of position `n`.
    pub fn new(capacity: usize, hashes: impl Iterator<Item = u64>) -> Self {
        let groups = capacity.div_ceil(GROUP - 1).next_power_of_two();
        assert!(groups * GROUP <= USED as usize, "the limit on entries is lower");
        let mut new = Self { groups: vec![u32x8::splat(0); groups] };
        hashes.enumerate().for_each(|(position, hash)| new.insert(hash, position));
        new
    }

    pub fn capacity(&self) -> usize {
        self.groups.len() * (GROUP - 1)
    }

    pub fn clear(&mut self) {
        self.groups.fill(u32x8::splat(0));
    }

    /// The position must be below the capacity.
    #[inline]
    pub fn insert(&mut self, hash: u64, position: usize) {
        let (mut at, slot) = (self.home(hash), self.tag(hash) | position as u32);
        loop {
            // Groups fill from the left.
            let used = self.groups[at].to_bitmask().trailing_ones() as usize;
            if let Some(free) = self.groups[at].as_mut_array().get_mut(used) {
                return *free = slot;
            }
            at = self.home(at as u64 + 1);
        }
    }

    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut at = self.home(hash);
        loop {
            let group = self.groups.get(at)?;
            let mut matches = self.matches(group, hash);
            while matches != 0 {
                let position = self.first(group, matches);
                if is_it(position) {
                    return Some(position);
                }
                matches &= matches - 1;
            }
            if group.as_array()[GROUP - 1] == 0 {
                return None;
            }
            at = self.home(at as u64 + 1);
        }
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.groups.as_ptr().wrapping_add(self.home(hash)));
    }

    /// Usually the position that [`Positions::find`] would give, if it gives one. It takes no branch on the data.
    #[inline]
    pub fn guess(&self, hash: u64) -> usize {
        self.groups.get(self.home(hash)).map_or(0, |group| {
            let matches = self.matches(group, hash);
            std::hint::select_unpredictable(matches == 0, 0, self.first(group, matches))
        })
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        hash as usize & self.groups.len().wrapping_sub(1)
    }

    #[inline]
    fn position_bits(&self) -> u32 {
        (self.groups.len() * GROUP - 1) as u32
    }

    #[inline]
    fn tag(&self, hash: u64) -> u32 {
        ((hash >> 32) as u32 | USED) & !self.position_bits()
    }

    #[inline]
    fn matches(&self, group: &u32x8, hash: u64) -> u32 {
        (*group & u32x8::splat(!self.position_bits())).simd_eq(u32x8::splat(self.tag(hash))).to_bitmask()
    }

    #[inline]
    fn first(&self, group: &u32x8, matches: u32) -> usize {
        (group.as_array()[matches.trailing_zeros() as usize % GROUP] & self.position_bits()) as usize
    }
}

/// Asks for the one or two cache lines of the value at an address, which need not be valid.
#[inline]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    for byte in [address, address.wrapping_add(1).wrapping_byte_sub(1)] {
        // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(byte.cast());
        }
    }
}

//! Converts between a live type and its stored twin, so that either can change without the other.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;

use crate::record::Subscriber;

pub trait Storable {
    /// A type of the current version.
    type Stored;

    fn store(self) -> Self::Stored;
    fn restore(stored: Self::Stored) -> Self;
}

/// Implements [`Storable`] for a type whose twin in the current version has the same name and the listed fields.
///
/// The fields under `unstored` are left out, and come back as their defaults. Every field must be named, so one that
/// is added on only one side does not compile.
macro_rules! storable {
    ($name:ident { $($field:ident),* } $(unstored { $($unstored:ident),* })?) => {
        impl $crate::format::Storable for $name {
            type Stored = $crate::format::current::$name;

            #[inline]
            fn store(self) -> Self::Stored {
                Self::Stored { $($field: $crate::format::Storable::store(self.$field)),* }
            }

            #[inline]
            fn restore(stored: Self::Stored) -> Self {
                Self {
                    $($field: $crate::format::Storable::restore(stored.$field),)*
                    $($($unstored: Default::default(),)*)?
                }
            }
        }
    };
    ($name:ident(_)) => {
        impl $crate::format::Storable for $name {
            type Stored = $crate::format::current::$name;

            fn store(self) -> Self::Stored {
                $crate::format::current::$name($crate::format::Storable::store(self.0))
            }

            fn restore(stored: Self::Stored) -> Self {
                Self($crate::format::Storable::restore(stored.0))
            }
        }
    };
    (enum $name:ident { $($variant:ident $(($value:ident))? $({ $($field:ident),* })?),* }) => {
        impl $crate::format::Storable for $name {
            type Stored = $crate::format::current::$name;

            fn store(self) -> Self::Stored {
                match self {
                    $(Self::$variant $(($value))? $({ $($field),* })? => $crate::format::current::$name::$variant
                        $(($crate::format::Storable::store($value)))?
                        $({ $($field: $crate::format::Storable::store($field)),* })?,)*
                }
            }

            fn restore(stored: Self::Stored) -> Self {
                match stored {
                    $($crate::format::current::$name::$variant $(($value))? $({ $($field),* })? => Self::$variant
                        $(($crate::format::Storable::restore($value)))?
                        $({ $($field: $crate::format::Storable::restore($field)),* })?,)*
                }
            }
        }
    };
}
pub(crate) use storable;

macro_rules! stored_as_they_are {
    ($($plain:ty),*) => {$(
        impl Storable for $plain {
            type Stored = Self;

            #[inline]
            fn store(self) -> Self {
                self
            }

            #[inline]
            fn restore(stored: Self) -> Self {
                stored
            }
        }
    )*};
}

// A subscriber is stored as its UTF-8 bytes, and a zone as its name.
stored_as_they_are!(bool, u8, u16, u32, u64, u128, usize, i8, i32, i64);
stored_as_they_are!(String, Arc<str>, Cow<'static, str>, Subscriber, TimeZone);

/// Every collection is stored as a list, and a map as a list of pairs.
macro_rules! stored_as_list {
    ($(<$($parameter:ident $(: $bound:ident $(+ $more:ident)*)?),*> $collection:ty = [$item:ty];)*) => {$(
        impl<$($parameter: Storable $(+ $bound $(+ $more)*)?),*> Storable for $collection {
            type Stored = Vec<<$item as Storable>::Stored>;

            #[inline]
            fn store(self) -> Self::Stored {
                self.into_iter().map(Storable::store).collect()
            }

            #[inline]
            fn restore(stored: Self::Stored) -> Self {
                stored.into_iter().map(<$item>::restore).collect()
            }
        }
    )*};
}

stored_as_list! {
    <T> Vec<T> = [T];
    <T> VecDeque<T> = [T];
    <T: Ord> BTreeSet<T> = [T];
    <K: Ord, V> BTreeMap<K, V> = [(K, V)];
    <K: Eq + Hash, V> HashMap<K, V> = [(K, V)];
}

impl<T: Storable> Storable for Option<T> {
    type Stored = Option<T::Stored>;

    fn store(self) -> Self::Stored {
        self.map(T::store)
    }

    fn restore(stored: Self::Stored) -> Self {
        stored.map(T::restore)
    }
}

impl<T: Storable> Storable for Box<T> {
    type Stored = Box<T::Stored>;

    fn store(self) -> Self::Stored {
        Box::new(T::store(*self))
    }

    fn restore(stored: Self::Stored) -> Self {
        Box::new(T::restore(*stored))
    }
}

impl<T: Storable, const N: usize> Storable for [T; N] {
    type Stored = [T::Stored; N];

    #[inline]
    fn store(self) -> Self::Stored {
        self.map(T::store)
    }

    #[inline]
    fn restore(stored: Self::Stored) -> Self {
        stored.map(T::restore)
    }
}

impl<A: Storable, B: Storable> Storable for (A, B) {
    type Stored = (A::Stored, B::Stored);

    #[inline]
    fn store(self) -> Self::Stored {
        (self.0.store(), self.1.store())
    }

    #[inline]
    fn restore((a, b): Self::Stored) -> Self {
        (A::restore(a), B::restore(b))
    }
}

impl<A: Storable, B: Storable, C: Storable> Storable for (A, B, C) {
    type Stored = (A::Stored, B::Stored, C::Stored);

    fn store(self) -> Self::Stored {
        (self.0.store(), self.1.store(), self.2.store())
    }

    fn restore((a, b, c): Self::Stored) -> Self {
        (A::restore(a), B::restore(b), C::restore(c))
    }
}

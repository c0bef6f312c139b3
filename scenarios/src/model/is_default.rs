//! Lets serde leave a key out of a file when it has its default.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

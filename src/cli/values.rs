//! Parsers for the values of flags that several commands have.

/// A name or a reason. An empty one is what a shell makes of a variable that is not set.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it must not be blank")
}

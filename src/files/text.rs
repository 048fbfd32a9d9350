//! Text as editors save it: with or without a byte order mark, in UTF-8 or UTF-16, with either line ending.

use std::io;
use std::path::Path;

pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    decode(&std::fs::read(path)?).map_err(|line| {
        io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}

/// Decodes to text with `\n` line endings. The error is the first line that cannot be decoded.
pub fn decode(bytes: &[u8]) -> Result<String, u32> {
    let (text, is_damaged) = decode_lossy(bytes);
    if is_damaged {
        let sound = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(sound.split('\n').count() as u32);
    }
    Ok(text)
}

/// As `decode`, with U+FFFD for what cannot be decoded, and whether there was any of that.
pub fn decode_lossy(bytes: &[u8]) -> (String, bool) {
    // A byte order mark overrides the encoding that is named here.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into() }, is_damaged)
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn marks_and_line_endings_are_dropped() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb").unwrap(), "a\nb");
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0").unwrap(), "a\n");
        assert_eq!(decode(b"\xfe\xff\0a\0\xe9").unwrap(), "aé");
        assert_eq!(decode(b"a\nb\xe9"), Err(2));
        assert_eq!(decode(b"\xff\xfea\0\n\0\0\xd8"), Err(2));
    }
}

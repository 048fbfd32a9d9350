//! Text as editors save it: with or without a byte order mark, in UTF-8 or UTF-16, with either line ending.

use std::io;
use std::path::Path;

pub fn read_text(path: &Path) -> io::Result<String> {
    decode(&std::fs::read(path)?).map_err(|line| {
        io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}

/// Decodes to text with `\n` line endings. The error is the first line that cannot be decoded.
pub fn decode(bytes: &[u8]) -> Result<String, u32> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => text.to_owned(),
            Err(error) => return Err(rest[..error.valid_up_to()].split(|&byte| byte == b'\n').count() as u32),
        },
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, u32> {
    String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).map_err(|_| 1)
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn marks_and_line_endings_are_dropped() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb").unwrap(), "a\nb");
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0").unwrap(), "a\n");
        assert_eq!(decode(b"a\nb\xe9"), Err(2));
    }
}

//! Which settings hold secrets, and where URLs carry passwords and tokens.

use std::ops::Range;

use crate::finding::Place;
use crate::hcl::{Body, Expr, Value};

/// A user name this long is taken for a token.
const SHORTEST_TOKEN: usize = 16;

/// Whether a setting of this name holds a secret.
pub fn is_credential(setting: &str) -> bool {
    let words = ["secret", "password", "token", "access_key", "conn_str", "credentials", "private_key", "http_auth"];
    let keys = ["encryption_key", "sse_customer_key", "client_key", "client_certificate"];
    let harmless = setting == "secret_suffix"
        || setting.starts_with("skip_")
        || setting.ends_with("file")
        || setting.ends_with("_path");
    !harmless && (words.iter().any(|word| setting.contains(word)) || keys.contains(&setting))
}

/// As `is_credential`, for a variable or an output that is not marked, and that may only be about a secret.
pub fn may_be_secret(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_about_one =
        ["_name", "_names", "_arn", "_arns", "_ttl", "_length", "_days"].iter().any(|end| name.ends_with(end));
    is_credential(&name) && !is_about_one && !matches!(value, "true" | "false")
}

/// As `is_credential`, for a key of the object that is the setting `outer`, such as a header or a variable.
pub fn is_credential_in(outer: &str, name: &str) -> bool {
    let name = name.to_lowercase().replace('-', "_");
    let words = ["auth", "authorization", "authentication", "cookie", "key", "apikey", "jwt", "session", "signature"];
    is_credential(&name) || (outer == "headers" && name.split('_').any(|word| words.contains(&word)))
}

/// The name and place of each setting that holds a secret as a literal.
pub fn written_credentials(body: &Body) -> Vec<(String, Place)> {
    fn secrets_in(outer: &str, name: &str, value: &Expr) -> Vec<String> {
        match value {
            Expr::Literal(Value::Text(text)) if is_secret(outer, name, text) => vec![name.into()],
            Expr::Object(items) if name != "defaults" => items
                .iter()
                .flat_map(|(key, value)| secrets_in(name, key.bare_name().unwrap_or_default(), value))
                .collect(),
            _ => Vec::new(),
        }
    }
    let own = body.attributes.iter().flat_map(|setting| {
        secrets_in("", &setting.name, &setting.value).into_iter().map(|name| (name, setting.place.clone()))
    });
    own.chain(body.blocks.iter().flat_map(|block| written_credentials(&block.body))).collect()
}

fn is_secret(outer: &str, name: &str, text: &str) -> bool {
    let user = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    let holds_password = user.is_some_and(|(user, _)| user.contains(':')) || text.contains("password=");
    match name {
        "conn_str" => holds_password,
        // For gcs this is a key or the path of one.
        "credentials" => text.trim_start().starts_with('{'),
        _ => holds_password || (is_credential_in(outer, name) && !text.is_empty()),
    }
}

/// Where the passwords and tokens are in a text that holds any number of URLs.
pub fn secrets_in_urls(text: &str) -> Vec<Range<usize>> {
    // A secret stands before an `@` or after a `=`, and few of the texts that a scan meets hold either.
    if !text.bytes().any(|byte| matches!(byte, b'@' | b'=')) {
        return Vec::new();
    }
    let is_end = |c: char| c.is_whitespace() || "\"'`<>\\".contains(c);
    let mut found = Vec::new();
    for (scheme_end, _) in text.match_indices("://") {
        let start = scheme_end + 3;
        let url = text[start..].split(is_end).next().unwrap_or_default();
        let Some(user_info) = user_info(url) else { continue };
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        // GitHub and its like also take the token in place of the user, with any password or none.
        let is_token = user.len() >= SHORTEST_TOKEN && text[..scheme_end].ends_with(['p', 's']);
        let is_filler = is_token && password.starts_with('x') && (password.len() == 1 || password == "x-oauth-basic");
        found.extend(is_token.then_some(start..start + user.len()));
        found.extend((!is_filler).then(|| start + user_info.len() - password.len()..start + user_info.len()));
    }
    for (mark, _) in text.match_indices(['?', '&']) {
        let parameter = text[mark + 1..].split(|c| is_end(c) || c == '&').next().unwrap_or_default();
        let Some((name, value)) = parameter.split_once('=') else { continue };
        let (start, name) = (mark + name.len() + 2, name.to_lowercase().replace('-', "_"));
        let is_signature = matches!(&*name, "sshkey" | "sig" | "apikey" | "api_key") || name.ends_with("signature");
        let value = value.trim_end_matches([':', ',', '.', ')']);
        // These names also stand for harmless things, such as a state's key.
        let is_likely = matches!(&*name, "key" | "auth" | "code" | "jwt" | "pat" | "pass") && looks_generated(value);
        if is_signature || is_likely || is_credential(&name) {
            found.push(start..start + value.len());
        }
    }
    // An interpolation is code, and holds nothing itself.
    found.retain(|at| !at.is_empty() && !text[at.clone()].starts_with("${"));
    found
}

/// What stands before the `@`. A password that was pasted unescaped may hold a `/` or a `?`.
fn user_info(url: &str) -> Option<&str> {
    let authority = url.split(['/', '?']).next().unwrap_or_default();
    let has_password = authority
        .split_once(':')
        .is_some_and(|(user, port)| !user.starts_with('[') && !port.starts_with("${") && port.parse::<u16>().is_err());
    authority.rsplit_once('@').or_else(|| url.split_once('@').filter(|_| has_password)).map(|(user_info, _)| user_info)
}

/// Whether a text has the look of a token, and not of a name that a person chose.
pub fn looks_generated(text: &str) -> bool {
    let has = |test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let has_long_word = text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= SHORTEST_TOKEN);
    has(u8::is_ascii_digit) && ((is_mixed && text.len() >= 10) || has_long_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_tokens_are_found_and_names_are_not() {
        let found = |text: &'static str| secrets_in_urls(text).into_iter().map(|at| &text[at]).collect::<Vec<_>>();
        assert_eq!(found("\"git::https://ci:p@ss@host/a.git//b?ref=v1\": no"), ["p@ss"]);
        assert_eq!(
            found("https://ghp_0123456789abcdef@host/a https://ghp_0123456789abcdef:x-oauth-basic@host").len(),
            2
        );
        assert_eq!(
            found("git@host:a.git?ref=v1&sshkey=LS0t https://h/a.zip?X-Amz-Signature=9f&private_token=t1"),
            ["LS0t", "9f", "t1"]
        );
        assert_eq!(found("http://ghp_0123456789abcdef:x@host"), ["ghp_0123456789abcdef"]);
        assert_eq!(found("http://ci:a/b?c@host:1/a https://h/a.zip?code=9fA2kk31Zq"), ["a/b?c", "9fA2kk31Zq"]);
        assert!(found("https://h/state?key=prod-eu-west-1 http://[::1]:80/a@b https://h:${var.port}/a@b").is_empty());
        assert!(
            found("ssh://git@host/a https://host:8443/a@b?depth=1 pg://app:${var.password}@db a ? b : c").is_empty()
        );
    }
}

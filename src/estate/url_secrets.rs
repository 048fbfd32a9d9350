//! The passwords and tokens that URLs carry, as a module's source or a backend's address may.

use std::ops::Range;

use super::is_credential;

/// A user name this long that comes without a password is taken for a token.
const SHORTEST_TOKEN: usize = 16;

/// Where they are in a text that holds any number of URLs.
pub fn secrets_in_urls(text: &str) -> Vec<Range<usize>> {
    let is_end = |c: char| c.is_whitespace() || "\"'`<>\\".contains(c);
    let mut found = Vec::new();
    for (scheme_end, _) in text.match_indices("://") {
        let start = scheme_end + 3;
        let url = text[start..].split(is_end).next().unwrap_or_default();
        let Some((user_info, _)) = url.split(['/', '?']).next().unwrap_or_default().rsplit_once('@') else { continue };
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        // GitHub and its like also take the token in place of the user.
        let is_token = match password {
            "" | "x-oauth-basic" => user.len() >= SHORTEST_TOKEN && text[..scheme_end].ends_with(['p', 's']),
            _ => false,
        };
        found.push(if is_token {
            start..start + user.len()
        } else {
            start + user_info.len() - password.len()..start + user_info.len()
        });
    }
    for (mark, _) in text.match_indices(['?', '&']) {
        let parameter = text[mark + 1..].split(|c| is_end(c) || c == '&').next().unwrap_or_default();
        let Some((name, value)) = parameter.split_once('=') else { continue };
        let (start, name) = (mark + name.len() + 2, name.to_lowercase().replace('-', "_"));
        let is_signature = matches!(&*name, "sshkey" | "sig" | "apikey" | "api_key") || name.ends_with("signature");
        if is_signature || is_credential(&name) {
            found.push(start..start + value.trim_end_matches([':', ',', '.', ')']).len());
        }
    }
    // An interpolation is code, and holds nothing itself.
    found.retain(|at| !at.is_empty() && !text[at.clone()].starts_with("${"));
    found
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
        assert!(
            found("ssh://git@host/a https://host:8443/a@b?depth=1 pg://app:${var.password}@db a ? b : c").is_empty()
        );
    }
}

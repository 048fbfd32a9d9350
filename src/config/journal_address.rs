//! The place of a shared journal, such as `s3://acme-ops/tforch`.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct JournalAddress {
    pub service: Service,
    pub bucket: String,
    pub prefix: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    S3,
    Google,
    Azure,
}

/// The address of a store, or `.tforch/`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct JournalPlace(pub Option<JournalAddress>);

const SCHEMES: [(&str, Service); 3] = [("s3://", Service::S3), ("gs://", Service::Google), ("az://", Service::Azure)];

impl TryFrom<String> for JournalPlace {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().trim_end_matches('/');
        if text.trim_start_matches("./") == crate::files::TFORCH_DIR {
            return Ok(Self(None));
        }
        let (service, rest) = SCHEMES
            .iter()
            .find_map(|(scheme, service)| Some((*service, text.strip_prefix(scheme)?)))
            .ok_or("the journal is at s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or .tforch/")?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty()
            || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            || prefix.contains('?')
        {
            return Err(
                "the journal's address holds only a bucket and a prefix; its credentials come from the environment",
            );
        }
        Ok(Self(Some(JournalAddress { service, bucket: bucket.into(), prefix: prefix.into() })))
    }
}

impl std::fmt::Display for JournalAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scheme = SCHEMES.iter().find(|(_, service)| *service == self.service).map_or("", |(scheme, _)| scheme);
        f.write_str(format!("{scheme}{}/{}", self.bucket, self.prefix).trim_end_matches('/'))
    }
}

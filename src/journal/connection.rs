//! The client of a store, as the environment sets it up. The bucket comes from the address alone.

use std::collections::BTreeMap;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};

use super::store_clock::DatingConnector;
use crate::config::{JournalAddress, Service};
use crate::finding::Result;

pub const PATIENCE: Duration = Duration::from_secs(10);
/// A variable with this in front of its name is for the journal alone, and wins over the one without.
const OWN_SETTING: &str = "TFORCH_JOURNAL_";
/// The client takes the first of these that is whole. With none, it asks the instance's metadata service.
const AWS_CREDENTIALS: [&[&str]; 4] = [
    &["aws_access_key_id", "aws_secret_access_key"],
    &["aws_web_identity_token_file", "aws_role_arn"],
    &["aws_container_credentials_relative_uri"],
    &["aws_container_credentials_full_uri", "aws_container_authorization_token_file"],
];

pub struct Connection {
    pub address: JournalAddress,
    /// The variables of this kind of store, in lower case.
    settings: BTreeMap<String, String>,
}

impl Connection {
    pub fn new(address: JournalAddress, environment: &BTreeMap<String, String>) -> Self {
        let family = match address.service {
            Service::S3 => "AWS_",
            Service::Google => "GOOGLE_",
            Service::Azure => "AZURE_",
        };
        let with_prefix = |prefix: &str| {
            let named = environment.iter().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value)));
            let ours = named.filter(|(name, value)| name.starts_with(family) && !value.is_empty());
            ours.map(|(name, value)| (name.to_lowercase(), value.clone())).collect::<BTreeMap<_, _>>()
        };
        let (mut settings, own) = (with_prefix(""), with_prefix(OWN_SETTING));
        if own.contains_key("aws_access_key_id") {
            settings.retain(|name, _| name != "aws_session_token" && name != "aws_token");
        }
        // The endpoint has several names, and the journal's own must win under any of them.
        let is_endpoint = |name: &str| name.starts_with("aws_endpoint") && name != "aws_endpoint_url_sts";
        if own.keys().any(|name| is_endpoint(name)) {
            settings.retain(|name, _| !is_endpoint(name));
        }
        settings.extend(own);
        Self { address, settings }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret = |name: &str| ["key", "secret", "token"].iter().any(|word| name.contains(word));
        self.settings.iter().filter(move |(name, _)| is_secret(name)).map(|(_, secret)| secret.as_str())
    }

    pub fn connect(&self) -> Result<Box<dyn ObjectStore>, String> {
        let is_plain =
            self.settings.iter().any(|(name, value)| name.contains("endpoint") && value.starts_with("http://"));
        let options = ClientOptions::new().with_allow_http(is_plain).with_timeout(PATIENCE);
        // Google takes one write a second for each object, so the retries must span more than that.
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(300), ..BackoffConfig::default() };
        let retry = RetryConfig { backoff, max_retries: 4, retry_timeout: PATIENCE };
        macro_rules! built {
            ($builder:ty, $with_bucket:ident) => {{
                let known = self.settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
                let builder = <$builder>::new().with_client_options(options).with_retry(retry);
                let builder = known.fold(builder, |builder, (key, value)| builder.with_config(key, value));
                // It comes last, so that no variable can name another.
                let store = builder.with_http_connector(DatingConnector).$with_bucket(&self.address.bucket).build();
                store.map(|store| Box::new(store) as _).map_err(|error| error.to_string())
            }};
        }
        match self.address.service {
            Service::S3 if let Some(lack) = self.lack_of_aws_credentials() => Err(lack),
            Service::S3 => built!(AmazonS3Builder, with_bucket_name),
            Service::Google => built!(GoogleCloudStorageBuilder, with_bucket_name),
            Service::Azure => built!(MicrosoftAzureBuilder, with_container_name),
        }
    }

    /// What is missing, where the client would otherwise ask the metadata service and should not.
    fn lack_of_aws_credentials(&self) -> Option<String> {
        let is_set = |name: &&str| self.settings.contains_key(*name);
        let is_forbidden =
            self.settings.get("aws_ec2_metadata_disabled").is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
        if !(is_forbidden || is_set(&"aws_profile")) || AWS_CREDENTIALS.iter().any(|set| set.iter().all(is_set)) {
            return None;
        }
        let half = AWS_CREDENTIALS.iter().find_map(|set| {
            let (given, missing) = (set.iter().copied().find(is_set)?, set.iter().find(|name| !is_set(name))?);
            Some(format!("{} is set without {}", given.to_uppercase(), missing.to_uppercase()))
        });
        Some(half.unwrap_or("AWS_ACCESS_KEY_ID is not set, and profiles are not read for the journal".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing here sends a request.
    fn connection(service: Service, variables: &str) -> Connection {
        let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap_or((pair, "dummy")));
        let address = JournalAddress { service, bucket: "wanted".into(), prefix: String::new() };
        Connection::new(address, &pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn no_variable_replaces_the_bucket() {
        for (service, access, names) in [
            (Service::S3, "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY", "AWS_BUCKET AWS_BUCKET_NAME"),
            (Service::Google, "GOOGLE_BEARER_TOKEN", "GOOGLE_BUCKET GOOGLE_BUCKET_NAME"),
            (Service::Azure, "AZURE_STORAGE_ACCOUNT_NAME AZURE_STORAGE_TOKEN", "AZURE_CONTAINER_NAME"),
        ] {
            for name in names.split(' ') {
                let variables = format!("{access} {name}=other TFORCH_JOURNAL_{name}=other");
                let store = connection(service, &variables).connect().unwrap().to_string();
                assert!(store.contains("wanted") && !store.contains("other"), "{name} gives {store}");
            }
        }
    }

    #[test]
    fn only_a_whole_set_of_variables_stands_in_for_the_metadata_service() {
        let lack = |variables: &str| {
            connection(Service::S3, &format!("AWS_EC2_METADATA_DISABLED=True {variables}")).lack_of_aws_credentials()
        };
        for set in AWS_CREDENTIALS {
            assert_eq!(lack(&set.join(" ").to_uppercase()), None);
            if let [one, other] = set {
                let (one, other) = (one.to_uppercase(), other.to_uppercase());
                assert_eq!(lack(&one), Some(format!("{one} is set without {other}")));
                assert_eq!(lack(&format!("{other} {one}=")), Some(format!("{other} is set without {one}")));
            }
        }
        assert!(lack("AWS_ROLE_ARN AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some());
        assert_eq!(connection(Service::S3, "AWS_ROLE_ARN").lack_of_aws_credentials(), None);
    }

    #[test]
    fn the_journals_own_endpoint_wins_under_any_name() {
        let own = connection(Service::S3, "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL_STS TFORCH_JOURNAL_AWS_ENDPOINT");
        assert_eq!(Vec::from_iter(own.settings.keys()), ["aws_endpoint", "aws_endpoint_url_sts"]);
    }
}

//! A prefix in an object store, behind blocking calls.
//!
//! The requests run on a thread of their own, so that a lease is renewed whatever the window is busy with.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion};
use tokio::runtime::Runtime;

use crate::config::{JournalAddress, Service};
use crate::finding::{Code, Failure, Finding, Result};

/// A variable with this in front of its name is for the journal alone, and wins over the one without.
const OWN_SETTING: &str = "TFORCH_JOURNAL_";
const PATIENCE: Duration = Duration::from_secs(10);
const FURTHER_ATTEMPTS: usize = 3;
const REQUESTS_AT_ONCE: usize = 16;

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

#[derive(Clone)]
pub struct Bucket(Arc<Connection>);

struct Connection {
    address: JournalAddress,
    /// The variables of this kind of store, in lower case.
    settings: BTreeMap<String, String>,
    client: OnceLock<Result<Box<dyn ObjectStore>, String>>,
}

pub struct Stored {
    pub bytes: Vec<u8>,
    pub version: UpdateVersion,
    /// By the store's clock.
    pub written: Timestamp,
}

impl Bucket {
    /// Nothing is asked of the store until it is needed.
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
            settings.remove("aws_session_token");
        }
        settings.extend(own);
        Self(Arc::new(Connection { address, settings, client: OnceLock::new() }))
    }

    pub fn address(&self) -> &JournalAddress {
        &self.0.address
    }

    /// Starts work on the store's thread.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        RUNTIME.as_ref().map(|runtime| drop(runtime.spawn(work))).map_err(|error| self.unreachable(error))
    }

    /// Does work on the store's thread, and waits for it.
    pub fn wait<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> Result<T> {
        let ((sender, receiver), work) = (std::sync::mpsc::channel(), work(self.clone()));
        self.spawn(async move { drop(sender.send(work.await)) })?;
        receiver.recv().map_err(|error| self.unreachable(error))?
    }

    pub async fn get(&self, key: &str) -> Result<Option<Stored>> {
        let object = match self.client()?.get(&self.path(key)).await {
            Err(Error::NotFound { .. }) => return Ok(None),
            object => object.map_err(|error| self.unreachable(error))?,
        };
        let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: object.meta.version.clone() };
        let written = Timestamp::from_second(object.meta.last_modified.timestamp()).unwrap_or_default();
        let bytes = object.bytes().await.map_err(|error| self.unreachable(error))?;
        Ok(Some(Stored { bytes: bytes.into(), version, written }))
    }

    /// The content of everything in a folder, in the order of the names.
    pub async fn get_all(&self, folder: &str) -> Result<Vec<Vec<u8>>> {
        let keys: Vec<_> = self.list(folder).await?.into_iter().map(|name| format!("{folder}/{name}")).collect();
        let get = |key: String| async move { self.get(&key).await.map(|it| it.map(|it| it.bytes).unwrap_or_default()) };
        stream::iter(keys).map(get).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listed = self.client()?.list_with_delimiter(Some(&self.path(folder))).await;
        let objects = listed.map_err(|error| self.unreachable(error))?.objects;
        let mut names: Vec<_> = objects.iter().filter_map(|it| it.location.filename().map(String::from)).collect();
        names.sort();
        Ok(names)
    }

    /// Gives nothing if the condition in `mode` does not hold.
    pub async fn put(&self, key: &str, bytes: &[u8], mode: PutMode) -> Result<Option<UpdateVersion>> {
        let (client, path, began) = (self.client()?, self.path(key), Instant::now());
        let attempt = || client.put_opts(&path, bytes.to_vec().into(), mode.clone().into());
        // The client does not repeat a conditional write, and MinIO closes a connection unannounced after refusing one.
        let mut written = attempt().await;
        for _ in 0..FURTHER_ATTEMPTS {
            if matches!(written, Err(Error::Generic { .. })) && began.elapsed() < PATIENCE / 10 {
                written = attempt().await;
            }
        }
        match written {
            Ok(written) => Ok(Some(written.into())),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. } | Error::NotModified { .. }) => Ok(None),
            Err(error) => Err(self.unreachable(error)),
        }
    }

    /// As `put`, for content that nobody else would write. A request that is repeated after its answer was lost fails
    /// its condition against itself, and a store may turn away both of two that come at once.
    pub async fn put_unique(&self, key: &str, bytes: &[u8], mode: PutMode) -> Result<Option<UpdateVersion>> {
        if let Some(version) = self.put(key, bytes, mode.clone()).await? {
            return Ok(Some(version));
        }
        match self.get(key).await? {
            None if mode == PutMode::Create => self.put(key, bytes, mode).await,
            stored => Ok(stored.filter(|stored| stored.bytes == bytes).map(|stored| stored.version)),
        }
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.client()?.delete(&self.path(key)).await.map_err(|error| self.unreachable(error))
    }

    fn path(&self, key: &str) -> Path {
        Path::from(format!("{}/{key}", self.0.address.prefix))
    }

    fn client(&self) -> Result<&dyn ObjectStore> {
        self.0.client.get_or_init(|| self.0.connect()).as_deref().map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, error: impl std::fmt::Display) -> Failure {
        let is_secret = |name: &str| ["key", "secret", "token"].iter().any(|word| name.contains(word));
        let secrets = self.0.settings.iter().filter(|(name, _)| is_secret(name));
        let causes = error.to_string();
        // A signed address carries its credential in the query, and a refusal may quote the whole request.
        let words = causes.split("<StringToSign>").next().unwrap_or_default().split_whitespace();
        let said = words.map(|word| if word.contains("://") { word.split('?').next().unwrap_or(word) } else { word });
        let said = secrets.fold(said.collect::<Vec<_>>().join(" "), |said, (_, secret)| said.replace(secret, "..."));
        Finding::error(Code::JournalUnreachable, format!("the journal at {} cannot be reached", self.0.address))
            .evidence([said.chars().take(400).collect()])
            .hint("Check the store, and the credentials for it in the environment. Then run the same command again.")
            .into()
    }
}

impl Connection {
    fn connect(&self) -> Result<Box<dyn ObjectStore>, String> {
        let is_plain =
            self.settings.iter().any(|(name, value)| name.contains("endpoint") && value.starts_with("http://"));
        let options = ClientOptions::new().with_allow_http(is_plain).with_timeout(PATIENCE);
        let retry = RetryConfig { max_retries: 3, retry_timeout: PATIENCE, ..RetryConfig::default() };
        macro_rules! built {
            ($builder:expr) => {{
                let known = self.settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
                let builder = $builder.with_client_options(options).with_retry(retry);
                let store = known.fold(builder, |builder, (key, value)| builder.with_config(key, value)).build();
                store.map(|store| Box::new(store) as _).map_err(|error| error.to_string())
            }};
        }
        let bucket = &self.address.bucket;
        match self.address.service {
            Service::S3 if self.lacks_aws_credentials() => {
                Err("AWS_ACCESS_KEY_ID is not set, and profiles are not read for the journal".into())
            }
            Service::S3 => built!(AmazonS3Builder::new().with_bucket_name(bucket)),
            Service::Google => built!(GoogleCloudStorageBuilder::new().with_bucket_name(bucket)),
            Service::Azure => built!(MicrosoftAzureBuilder::new().with_container_name(bucket)),
        }
    }

    /// With none in the environment, the client would ask the instance's metadata service, also where that is forbidden.
    fn lacks_aws_credentials(&self) -> bool {
        let sources = ["aws_access_key_id", "aws_web_identity_token_file", "aws_container_credentials"];
        let is_forbidden =
            self.settings.get("aws_ec2_metadata_disabled").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        (is_forbidden || self.settings.contains_key("aws_profile"))
            && !self.settings.keys().any(|name| sources.iter().any(|source| name.starts_with(source)))
    }
}

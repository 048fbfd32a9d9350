//! The time by the store's own clock, which the `Date` header of each answer gives. Runners' clocks may disagree.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

use crate::finding::Result;

/// It is found among the extensions of a result.
#[derive(Clone, Copy)]
pub struct AnsweredAt(pub Timestamp);

/// The usual client, which also notes `AnsweredAt`.
#[derive(Debug)]
pub struct DatingConnector;

#[derive(Debug)]
struct DatingClient(HttpClient);

impl HttpConnector for DatingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(DatingClient(ReqwestConnector::default().connect(options)?)))
    }
}

#[async_trait::async_trait]
impl HttpService for DatingClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut response = self.0.execute(request).await?;
        if let Some(Ok(date)) = response.headers().get("date").map(|date| DateTimeParser::new().parse_timestamp(date)) {
            response.extensions_mut().insert(AnsweredAt(date));
        }
        Ok(response)
    }
}

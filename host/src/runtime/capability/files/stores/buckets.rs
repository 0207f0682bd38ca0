//! A client for each bucket. The host's guests share its connections, and never see its credentials.

use std::sync::Arc;

use alongside_protocol::sync::Mutex;
use alongside_protocol::{StoreService, StoreUrl};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ObjectStore, Result};
use rustc_hash::FxHashMap;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

pub(super) trait Client: ObjectStore + PaginatedListStore + MultipartStore {}

impl<T: ObjectStore + PaginatedListStore + MultipartStore> Client for T {}

/// The buckets that one host's objects have been given.
#[derive(Default)]
pub(crate) struct Buckets(Mutex<FxHashMap<(StoreService, String), Arc<Bucket>>>);

pub(super) struct Bucket {
    service: StoreService,
    name: String,
    client: OnceCell<Arc<dyn Client>>,
}

impl Buckets {
    pub(super) fn get(&self, url: &StoreUrl) -> Arc<Bucket> {
        let (service, name) = (url.service, url.bucket.clone());
        let mut buckets = self.0.lock();
        let entry = buckets.entry((service, name.clone()));
        entry.or_insert_with(|| Arc::new(Bucket { service, name, client: OnceCell::new() })).clone()
    }
}

impl Bucket {
    /// The first use reads the environment, and the system's certificates.
    pub(super) async fn client(&self) -> Result<Arc<dyn Client>> {
        let first = || async {
            let (service, name) = (self.service, self.name.clone());
            spawn_blocking(move || build(service, name)).await?
        };
        self.client.get_or_try_init(first).await.cloned()
    }
}

fn build(service: StoreService, name: String) -> Result<Arc<dyn Client>> {
    Ok(match service {
        StoreService::S3 => Arc::new(AmazonS3Builder::from_env().with_bucket_name(name).build()?),
        StoreService::Google => {
            Arc::new(GoogleCloudStorageBuilder::from_env().with_bucket_name(name).build()?)
        }
        StoreService::Azure => {
            Arc::new(MicrosoftAzureBuilder::from_env().with_container_name(name).build()?)
        }
    })
}

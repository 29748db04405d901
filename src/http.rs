//! The one HTTP client: system certificates, proxies, and neither of them paid for until needed.

use crate::error::{Error, Result, describe};
use reqwest::{Client, Method, RequestBuilder, Url};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Http {
    /// By whether the address is loopback, and by whether the connection is to be upgraded.
    clients: [[OnceLock<Result<Client>>; 2]; 2],
}

impl Http {
    /// Redirects are never followed: they could carry a key to another address.
    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let url = parse_url(url)?;
        Ok(self.client(&url, false)?.request(method, url))
    }

    /// Sends a request for a WebSocket, on a connection that cannot turn out to be HTTP/2.
    pub async fn upgrade(&self, request: RequestBuilder) -> Result<reqwest::Response> {
        let failed = |error: reqwest::Error| Error::failure(root_cause(&error));
        let request = request.build().map_err(failed)?;
        self.client(request.url(), true)?.execute(request).await.map_err(failed)
    }

    fn client(&self, url: &Url, upgrades: bool) -> Result<&Client> {
        let direct = is_loopback(url);
        self.clients[usize::from(direct)][usize::from(upgrades)]
            .get_or_init(|| build(direct, upgrades))
            .as_ref()
            .map_err(Error::clone)
    }
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::usage(format!("\"{text}\" is not a web address."))
            .hint("Write it in full, like http://127.0.0.1:8080/v1.")
    })
}

/// An address as it may be shown: no password and no query, either of which can hold a key.
pub fn public_url(text: &str) -> String {
    let Ok(mut url) = Url::parse(text) else { return text.to_owned() };
    let _ = url.set_password(None);
    url.set_query(None);
    url.as_str().trim_end_matches('/').to_owned()
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse::<IpAddr>() {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The innermost cause, which is the one that means something to a user.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    describe(&error)
}

/// The start of a reply's body, so that an endless one does no harm.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(limit);
    Ok(body)
}

fn build(direct: bool, upgrades: bool) -> Result<Client> {
    let failed = |cause: &dyn std::error::Error| {
        Error::failure(format!("Cannot set up the HTTP client: {}.", root_cause(cause)))
    };
    // The provider that rustls prefers adds post-quantum key exchange, and over 20 ms to every start.
    #[allow(deprecated)]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = LazyVerifier { provider: provider.clone(), inner: OnceLock::new() };
    let mut tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|e| failed(&e))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    tls.alpn_protocols = (!upgrades).then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("telex/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(None);
    if direct { builder.no_proxy() } else { builder }.build().map_err(|e| failed(&e))
}

/// The platform's verifier, loaded at the first handshake: reading its roots takes milliseconds.
#[derive(Debug)]
struct LazyVerifier {
    provider: Arc<CryptoProvider>,
    inner: OnceLock<Result<Verifier, rustls::Error>>,
}

/// `SSL_CERT_FILE` adds to the system's roots. Left to itself it would replace them on Linux,
/// and be ignored elsewhere.
fn extra_roots() -> Vec<CertificateDer<'static>> {
    use rustls_native_certs::load_certs_from_paths;
    let Some(bundle) = std::env::var_os("SSL_CERT_FILE") else { return Vec::new() };
    let system = openssl_probe::candidate_cert_dirs().map(|dir| load_certs_from_paths(None, Some(dir)));
    system.chain([load_certs_from_paths(Some(Path::new(&bundle)), None)]).flat_map(|found| found.certs).collect()
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let load = || Verifier::new_with_extra_roots(extra_roots(), self.provider.clone());
        let verifier = self.inner.get_or_init(load).as_ref().map_err(rustls::Error::clone)?;
        verifier.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, cert, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, cert, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

//! AWS's default credentials, short of the metadata services, and requests signed with them.

use super::{Headers, token};
use crate::error::{Error, Result};
use crate::provider::failure::Failure;
use crate::provider::{Provider, Services};
use crate::{http, store};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::Method;
use serde_json::Value;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

const ADVICE: &str = "Run `aws configure` or `aws sso login`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK.";

/// The chosen profile's settings. The credentials file outranks the config file.
fn profile(services: &Services) -> Result<HashMap<String, String>> {
    let (name, mut settings) = (services.env.get("AWS_PROFILE").unwrap_or("default"), HashMap::new());
    for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = services.env.get(variable).map_or_else(|| services.dirs.home.join(".aws").join(file), PathBuf::from);
        // `/dev/null` is the usual way to switch one of them off.
        if path.is_file() {
            settings.extend(section(&store::read_text(&path)?.unwrap_or_default(), name));
        }
    }
    Ok(settings)
}

fn section(ini: &str, name: &str) -> Vec<(String, String)> {
    let (mut inside, mut settings) = (false, Vec::new());
    for line in ini.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            inside = title.trim().trim_start_matches("profile ").trim() == name;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| inside) {
            settings.push((key.trim().to_lowercase(), value.trim().into()));
        }
    }
    settings
}

fn region(services: &Services) -> Result<String> {
    let region = match services.env.get("AWS_REGION").or(services.env.get("AWS_DEFAULT_REGION")) {
        Some(region) => region.into(),
        None => profile(services)?.remove("region").unwrap_or("us-east-1".into()),
    };
    super::address_part("an AWS region", &region)
}

pub(super) fn address(services: &Services) -> Result<String> {
    Ok(format!("https://bedrock-runtime.{}.amazonaws.com", region(services)?))
}

/// Credentials, and the second at which to look again.
async fn find(services: &Services) -> Result<(Credentials, i64), Failure> {
    let written = |get: &dyn Fn(&str) -> Option<String>| {
        let (id, secret) = (get("aws_access_key_id")?, get("aws_secret_access_key")?);
        // These cost little to read again, and other tools replace them.
        Some((Credentials::new(id, secret, get("aws_session_token"), None, "telex"), 0))
    };
    if let Some(found) = written(&|name| services.env.get(&name.to_uppercase()).map(str::to_owned)) {
        return Ok(found);
    }
    // Keys beside a role are only the means of assuming it, which the AWS CLI does.
    let profile = Some(profile(services)?).filter(|profile| !profile.contains_key("role_arn")).unwrap_or_default();
    if let Some(found) = written(&|name| profile.get(name).cloned()) {
        return Ok(found);
    }
    let (what, command) = match profile.get("credential_process") {
        Some(line) => ("The profile's credential_process", token::program(services, "/bin/sh", &["-c", line])),
        None => (
            "The AWS CLI",
            token::program(services, "aws", &["configure", "export-credentials", "--format", "process"]),
        ),
    };
    let printed = token::output(what, command, ADVICE).await?;
    let printed = printed.ok_or_else(|| Error::usage("There are no AWS credentials.").hint(ADVICE))?;
    let found: Value = serde_json::from_str(&printed).unwrap_or_default();
    let (id, secret) = (token::field(&found, "AccessKeyId")?, token::field(&found, "SecretAccessKey")?);
    let expiry = found["Expiration"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    let credentials = Credentials::new(id, secret, token::field(&found, "SessionToken").ok(), None, "telex");
    Ok((credentials, expiry.map_or_else(|| token::expiry_in(None), |time| time.as_second())))
}

pub(super) async fn sign(
    services: &Services,
    provider: &Provider,
    method: &Method,
    url: &str,
    body: &[u8],
) -> Result<Headers, Failure> {
    let identity = provider.live.session.aws.get(find(services)).await?.into();
    let url = http::parse_url(url)?;
    let labels = url.host_str().unwrap_or_default().split('.');
    let in_host = labels.skip_while(|label| !label.starts_with("bedrock")).nth(1).filter(|label| label.contains('-'));
    let region = in_host.map_or_else(|| region(services), |region| Ok(region.into()))?;
    let unsigned =
        |cause: &dyn std::error::Error| Error::usage(format!("Cannot sign the request: {cause}.")).hint(ADVICE);
    let parameters = SigningParams::builder().identity(&identity).region(&region).name("bedrock");
    let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build();
    let parameters = parameters.map_err(|e| unsigned(&e))?.into();
    let signed = SignableRequest::new(method.as_str(), url.as_str(), std::iter::empty(), SignableBody::Bytes(body))
        .and_then(|request| http_request::sign(request, &parameters))
        .map_err(|e| unsigned(&e))?;
    let (headers, _) = signed.into_parts().0.into_parts();
    Ok(headers.iter().map(|header| (header.name(), header.value().into())).collect())
}

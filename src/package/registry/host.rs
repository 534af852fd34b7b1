//! One registry: how it is reached, and the logins and tokens that it has been given.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::token_cache::{RegistryOperation, RegistryTokenType};
use reqwest::{StatusCode, redirect};
use tokio::sync::Mutex;
use url::Url;

use super::login::{Credentials, Logins};
use super::problem::Problem;
use super::session::{Auth, Session, in_time};
use super::token::Challenge;
use super::{RegistryOptions, Repository, Scope};
use crate::loopback::is_loopback;
use crate::source::{self, invalid};

const USER_AGENT: &str = concat!("hubwright/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIME: Duration = Duration::from_secs(10);

pub(super) struct Host {
    route: Route,
    http: reqwest::Client,
    /// How it last asked for a login. Some ask only once a repository is named.
    challenge: RefCell<Option<Challenge>>,
    logins: Logins,
    /// Locked while one is made, so that a token is asked for once.
    sessions: Mutex<BTreeMap<Scope, Rc<Session>>>,
    /// oci-client holds one login for each registry, and is slow to make.
    clients: RefCell<BTreeMap<Auth, oci_client::Client>>,
}

/// The way to a registry.
pub(super) struct Route {
    /// Ends in `/v2/`.
    pub base: Url,
    /// In DER.
    roots: Vec<Vec<u8>>,
}

impl Host {
    pub async fn reach(
        repository: &Repository,
        options: &RegistryOptions,
    ) -> Result<Self, Problem> {
        let reference = repository.reference("");
        let base = Url::parse(&format!("https://{}/v2/", reference.resolve_registry()));
        let mut route = Route {
            base: base.map_err(|error| Problem::unusable(format!("its host is wrong: {error}")))?,
            roots: read_roots(options)?,
        };
        let http = route.http(redirect::Policy::custom(source::follow_redirect))?;

        let mut reply = in_time(http.get(route.base.clone()).send()).await;
        // TLS comes first even with --plain-http, which is given for one registry and must not weaken the others.
        if let Err(secure) = &reply
            && !secure.is_about_certificate()
            && (options.plain_http || is_loopback(&route.base))
        {
            route.base = Url::parse(&format!("http://{}/v2/", reference.resolve_registry()))
                .unwrap_or(route.base);
            reply = in_time(http.get(route.base.clone()).send()).await;
        }
        let reply = reply.map_err(Problem::at_first_contact)?;

        let challenge = match reply.status() {
            StatusCode::UNAUTHORIZED => Challenge::of(&reply),
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(Problem::of_reply(reply).await);
            }
            _ => None,
        };
        Ok(Self {
            route,
            http,
            challenge: RefCell::new(challenge),
            logins: Logins::new(options.credential_file.clone()),
            sessions: Mutex::default(),
            clients: RefCell::default(),
        })
    }

    /// Does the work, and once more if its token has run out or it turns out to need a login.
    pub async fn logged_in<T>(
        &self,
        scope: &Scope,
        work: &impl AsyncFn(&Session) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let outcome = async {
            let session = self.session(scope).await?;
            match work(&session).await {
                Err(problem) if problem.wants_login() => {
                    self.forget(scope, &session, problem.challenge).await;
                    work(&*self.session(scope).await?).await
                }
                outcome => outcome,
            }
        };
        match outcome.await {
            Err(problem) if problem.is_denied() && self.challenge.borrow().is_some() => {
                let login = self.logins.find(&scope.repository).await;
                Err(problem.with_login(login.account))
            }
            outcome => outcome,
        }
    }

    async fn forget(&self, scope: &Scope, stale: &Rc<Session>, challenge: Option<Box<Challenge>>) {
        if let Some(challenge) = challenge {
            self.challenge.replace(Some(*challenge));
        }
        let mut sessions = self.sessions.lock().await;
        // Another layer may have renewed it already.
        if sessions.get(scope).is_some_and(|it| Rc::ptr_eq(it, stale)) {
            sessions.remove(scope);
            self.clients.borrow_mut().remove(&stale.auth);
        }
    }

    async fn session(&self, scope: &Scope) -> Result<Rc<Session>, Problem> {
        let mut sessions = self.sessions.lock().await;
        if let Some(session) = sessions.get(scope) {
            return Ok(session.clone());
        }
        let auth = self.log_in(scope).await?;
        let oci = self.client(&scope.repository, &auth).await?;
        if let Auth::Basic(login) = &auth {
            // Otherwise oci-client asks for a challenge of its own, and answers whichever it gets.
            let basic = RegistryTokenType::Basic(login.user.clone(), login.password.clone());
            let reference = scope.repository.reference("");
            for operation in [RegistryOperation::Pull, RegistryOperation::Push] {
                oci.tokens
                    .insert(&reference, operation, basic.clone())
                    .await;
            }
        }
        let session = Rc::new(Session {
            oci,
            http: self.http.clone(),
            base: self.route.base.clone(),
            repository: scope.repository.clone(),
            auth,
        });
        sessions.insert(scope.clone(), session.clone());
        Ok(session)
    }

    /// A registry that asks for no login is sent none.
    async fn log_in(&self, scope: &Scope) -> Result<Auth, Problem> {
        let Some(challenge) = self.challenge.borrow().clone() else {
            return Ok(Auth::None);
        };
        let credentials = self.logins.find(&scope.repository).await.credentials;
        Ok(match (challenge, credentials) {
            (Challenge::Basic, Some(Credentials::Password(login))) => Auth::Basic(login),
            (Challenge::Basic, _) => Auth::None,
            (Challenge::Bearer(issuer), credentials) => {
                let asked = issuer.token(&self.route, &self.http, scope, credentials.as_ref());
                Auth::Bearer(asked.await?)
            }
        })
    }

    async fn client(
        &self,
        repository: &Repository,
        auth: &Auth,
    ) -> Result<oci_client::Client, Problem> {
        if let Some(client) = self.clients.borrow().get(auth) {
            return Ok(client.clone());
        }
        let client = self.route.oci()?;
        if let Some(auth) = auth.for_oci_client() {
            let reference = repository.reference("");
            client
                .store_auth_if_needed(reference.resolve_registry(), &auth)
                .await;
        }
        let mut clients = self.clients.borrow_mut();
        Ok(clients.entry(auth.clone()).or_insert(client).clone())
    }
}

impl Route {
    pub fn http(&self, redirects: redirect::Policy) -> Result<reqwest::Client, Problem> {
        let roots = self.roots.iter();
        let roots = roots.filter_map(|der| reqwest::Certificate::from_der(der).ok());
        let mut builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIME)
            .redirect(redirects)
            .tls_certs_merge(roots);
        if is_loopback(&self.base) {
            builder = builder.no_proxy();
        }
        builder.build().map_err(Problem::cannot_start)
    }

    fn oci(&self) -> Result<oci_client::Client, Problem> {
        // oci-client also makes a client that has only the system's roots, and panics if there are none.
        if !self.roots.is_empty() {
            let bare = reqwest::Client::builder().build();
            bare.map_err(Problem::cannot_start)?;
        }
        let roots = self.roots.iter().map(|der| Certificate {
            encoding: CertificateEncoding::Der,
            data: der.clone(),
        });
        // No `read_timeout`: it would also limit the whole time of an upload.
        let mut config = ClientConfig {
            user_agent: USER_AGENT,
            connect_timeout: Some(CONNECT_TIME),
            extra_root_certificates: roots.collect(),
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        if self.base.scheme() == "http" {
            config.protocol = ClientProtocol::Http;
        }
        if is_loopback(&self.base) {
            // Naming a proxy that applies to nothing is the only way to turn the environment's off.
            config.http_proxy = Some("http://unused.invalid".into());
            config.no_proxy = Some("*,0.0.0.0/0,::/0".into());
        }
        Ok(oci_client::Client::try_from(config)?)
    }
}

fn read_roots(options: &RegistryOptions) -> crate::failure::Result<Vec<Vec<u8>>> {
    let mut roots = Vec::new();
    for path in &options.ca_files {
        let mut blocks = pem::parse_many(source::file::read(path)?).unwrap_or_default();
        blocks.retain(|block| block.tag() == "CERTIFICATE");
        if blocks.is_empty() {
            let name = path.to_string_lossy();
            return Err(invalid(&name, "it holds no PEM certificate"));
        }
        roots.extend(blocks.into_iter().map(pem::Pem::into_contents));
    }
    Ok(roots)
}

//! Offers the run's CA to every usual runtime, beside what it already trusts.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use sha1_smol::Sha1;
use tempfile::TempDir;

use crate::environment::Environment;
use crate::home::private_folder;

/// Variables that replace a runtime's roots, so the file must hold those too.
const ROOT_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
];
/// Variables that add to a runtime's roots.
const EXTRA_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const CA_FILE: &str = "ca.pem";
/// Java's customary password. The store holds only public certificates.
const JAVA_PASSWORD: &str = "changeit";

/// The CA, as files. No system trust store is touched.
#[derive(Debug)]
pub struct Trust {
    folder: PathBuf,
    /// How the writing of the bundles ended, once it has.
    bundles: Arc<OnceLock<Result<(), String>>>,
    _temporary: Option<TempDir>,
}

impl Trust {
    /// Starts to write files that last for one run. The system's roots take a tenth of a short run
    /// to copy, so another thread does that while the first stage starts: see [`wait`](Self::wait).
    pub fn start_writing(ca_pem: &str) -> io::Result<Self> {
        let temporary = private_folder()?;
        let folder = temporary.path().to_owned();
        fs::write(folder.join(CA_FILE), ca_pem)?;
        let bundles = Arc::new(OnceLock::new());
        let (outcome, into, ca_pem) = (bundles.clone(), folder.clone(), ca_pem.to_owned());
        thread::Builder::new().spawn(move || {
            outcome.set(write_bundles(&into, &ca_pem).map_err(|error| error.to_string()))
        })?;
        Ok(Self {
            folder,
            bundles,
            _temporary: Some(temporary),
        })
    }

    /// Writes the files into a folder, and leaves them there.
    pub fn write_in(folder: &Path, ca_pem: &str) -> io::Result<Self> {
        fs::write(folder.join(CA_FILE), ca_pem)?;
        write_bundles(folder, ca_pem)?;
        Ok(Self {
            folder: folder.to_owned(),
            bundles: Arc::new(Ok(()).into()),
            _temporary: None,
        })
    }

    /// Returns once every file is there for a client to read.
    pub fn wait(&self) -> io::Result<()> {
        self.bundles.wait().clone().map_err(io::Error::other)
    }

    /// The CA alone, in PEM.
    pub fn ca_file(&self) -> PathBuf {
        self.file(CA_FILE)
    }

    pub fn offer(&self, environment: &mut Environment) {
        for (variables, file) in [
            (&ROOT_VARIABLES[..], "roots.pem"),
            (&EXTRA_VARIABLES[..], "extra.pem"),
        ] {
            for variable in variables {
                environment.set(variable, self.file(file));
            }
        }
        environment.inherit_java_options();
        environment
            .set_java_property("javax.net.ssl.trustStore", self.file("roots.jks").display())
            .set_java_property("javax.net.ssl.trustStoreType", "JKS")
            .set_java_property("javax.net.ssl.trustStorePassword", JAVA_PASSWORD);
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

impl Drop for Trust {
    fn drop(&mut self) {
        // A file that was written after the folder had been emptied would keep the folder there.
        self.bundles.wait();
    }
}

/// Writes the CA together with what each kind of runtime already trusts.
fn write_bundles(folder: &Path, ca_pem: &str) -> io::Result<()> {
    // A shell may still point at the files of the last run in this folder.
    let named_by = |variables| named_by(variables).filter(|path| !path.starts_with(folder));
    let system = SYSTEM_BUNDLES
        .iter()
        .map(PathBuf::from)
        .find(|path| path.is_file())
        .filter(|_| named_by(&ROOT_VARIABLES[..1]).next().is_none());
    let roots = bundle(ca_pem, system.into_iter().chain(named_by(&ROOT_VARIABLES)));
    let extra = bundle(ca_pem, named_by(&EXTRA_VARIABLES));
    fs::write(folder.join("extra.pem"), extra)?;
    fs::write(folder.join("roots.jks"), java_keystore(&roots))?;
    fs::write(folder.join("roots.pem"), roots)
}

fn named_by(variables: &[&str]) -> impl Iterator<Item = PathBuf> {
    variables
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from)
}

fn bundle(ca_pem: &str, others: impl Iterator<Item = PathBuf>) -> Vec<u8> {
    let mut paths: Vec<PathBuf> = others
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| Path::is_file(path))
        .collect();
    paths.sort();
    paths.dedup();
    let mut parts = vec![ca_pem.as_bytes().to_vec()];
    parts.extend(paths.iter().filter_map(|path| fs::read(path).ok()));
    parts.join(&b'\n')
}

/// A JKS file of trusted certificates: Java reads no PEM, and `keytool` takes a second to start.
fn java_keystore(pem: &[u8]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xFE, 0xED, 0xFE, 0xED, 0, 0, 0, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat();

    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    let mut store = [
        &MAGIC_AND_VERSION[..],
        &(certificates.len() as u32).to_be_bytes(),
    ]
    .concat();
    for (index, der) in certificates.iter().enumerate() {
        let (alias, created, length) = (
            text(&format!("root-{index}")),
            0u64.to_be_bytes(),
            (der.len() as u32).to_be_bytes(),
        );
        store.extend(
            [
                &TRUSTED_CERTIFICATE.to_be_bytes()[..],
                &alias,
                &created,
                &text("X.509"),
                &length,
                der,
            ]
            .concat(),
        );
    }
    let password: Vec<u8> = JAVA_PASSWORD
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    // The format fixes this phrase as the salt of its checksum.
    let checksum = Sha1::from([&password[..], b"Mighty Aphrodite", &store].concat());
    [&store[..], &checksum.digest().bytes()].concat()
}

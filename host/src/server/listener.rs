//! Listening, and refusing to where that would not be safe.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use alongside_protocol::Token;
use alongside_protocol::{ErrorKind, Fault};
use alongside_transport::{Address, Socket};
use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixSocket};

use super::{ServerConfig, misconfigured};

const BACKLOG: u32 = 4096;

pub(super) enum Listener {
    // The file goes first, while its inode cannot yet have been given to another's.
    Unix { _file: SocketFile, listener: UnixListener },
    Tcp(TcpListener),
}

/// Removes a socket's file when dropped, unless another has taken its place.
pub(super) struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl Listener {
    pub(super) fn bind(config: &ServerConfig) -> Result<(Self, Address), Fault> {
        let address = match &config.listen {
            Some(address) => address.clone(),
            None => Address::Unix(
                private_directory()
                    .map_err(|error| unusable("the default socket", &error))?
                    .join("host.sock"),
            ),
        };
        let failed = |error| unusable(&address, &error);
        let (host, port, tls) = match &address {
            Address::Unix(path) => return Ok((bind_unix(path).map_err(failed)?, address)),
            Address::Tcp { host, port, tls } => (host, port, tls),
        };
        if config.token.is_none() {
            let variable = Token::VARIABLE;
            return Err(misconfigured(format!(
                "{address} needs a token: set {variable}, or give --token-file"
            )));
        }
        let candidates: Vec<_> =
            (host.as_str(), *port).to_socket_addrs().map_err(failed)?.collect();
        if !tls
            && !config.insecure
            && !candidates.iter().all(|address| address.ip().to_canonical().is_loopback())
        {
            return Err(misconfigured(format!(
                "{address} is not on loopback, so others could read the token and all that is sent: use tls://, \
                 or give --insecure on a network that you trust"
            )));
        }
        let (listener, bound) = bind_tcp(&candidates).map_err(failed)?;
        Ok((
            Self::Tcp(listener),
            Address::Tcp { host: host.clone(), port: bound.port(), tls: *tls },
        ))
    }

    /// The next connection, and a name for its peer.
    pub(super) async fn accept(&self) -> io::Result<(Socket, String)> {
        match self {
            Self::Unix { listener, .. } => {
                let (socket, _) = listener.accept().await?;
                let process = socket.peer_cred().ok().and_then(|peer| peer.pid());
                Ok((
                    Socket::new(socket.into_std()?),
                    process.map_or_else(|| "local".into(), |id| format!("process {id}")),
                ))
            }
            Self::Tcp(listener) => {
                let (socket, peer) = listener.accept().await?;
                Ok((Socket::new(socket.into_std()?), peer.to_string()))
            }
        }
    }
}

/// Listens on the first of `candidates` that works.
pub(super) fn bind_tcp(candidates: &[SocketAddr]) -> io::Result<(TcpListener, SocketAddr)> {
    let bind = |address: &SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // So that a host that restarts gets its port back at once.
        socket.set_reuseaddr(true)?;
        socket.bind(*address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    let nowhere = Err(io::Error::other("the name has no address"));
    candidates.iter().fold(nowhere, |earlier, address| earlier.or_else(|_| bind(address)))
}

fn bind_unix(path: &Path) -> io::Result<Listener> {
    if std::os::unix::net::SocketAddr::from_pathname(path).is_err() {
        return Err(io::Error::other(
            "a socket's path can have only about 100 bytes; give a shorter or a relative one",
        ));
    }
    // Two hosts that start together would otherwise each take the other's new socket for a stale one.
    let directory =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let _turn = take_turn(directory);
    clear_stale(path)?;
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    let _file = SocketFile { path: path.to_owned(), inode: fs::symlink_metadata(path)?.ino() };
    // Nobody can connect before `listen`, so there is no moment at which others could.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(Listener::Unix { listener: socket.listen(BACKLOG)?, _file })
}

/// Locks `directory` if it soon can. Anyone who can read it can hold the lock, for as long as they like.
fn take_turn(directory: &Path) -> Option<File> {
    let (directory, started) = (File::open(directory).ok()?, Instant::now());
    while matches!(directory.try_lock(), Err(TryLockError::WouldBlock))
        && started.elapsed() < Duration::from_secs(2)
    {
        thread::sleep(Duration::from_millis(5));
    }
    Some(directory)
}

fn clear_stale(path: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if !metadata.file_type().is_socket() {
        return Err(io::Error::other("a file that is not a socket is in the way"));
    }
    match std::os::unix::net::UnixStream::connect(path) {
        Ok(_) => Err(io::Error::other(
            "another process is listening there; stop it, or choose another address",
        )),
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}

fn private_directory() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let directory = match env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && path.is_dir())
    {
        Some(runtime) => runtime.join("alongside"),
        None => env::temp_dir().join(format!("alongside-{user}")),
    };
    DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    let metadata = fs::symlink_metadata(&directory)?;
    if !metadata.is_dir() || metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{directory:?} is not this user's alone")));
    }
    Ok(directory)
}

pub(super) fn unusable(address: impl std::fmt::Display, error: &io::Error) -> Fault {
    Fault::new(ErrorKind::Denied, format!("cannot listen on {address}: {error}"))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|metadata| metadata.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}

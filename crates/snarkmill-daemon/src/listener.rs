//! Sockets, and who may connect to them.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use ipnet::IpNet;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixSocket, UnixStream};

const BACKLOG: u32 = 1024;

/// A TCP port that hangs up on clients outside its allow-list.
pub(crate) struct GuardedPort {
    listener: TcpListener,
    allow: Vec<IpNet>,
}

impl GuardedPort {
    pub(crate) async fn bind(address: &str, allow: &[IpNet]) -> io::Result<Self> {
        Ok(Self { listener: TcpListener::bind(address).await?, allow: allow.to_vec() })
    }

    fn admits(&self, client: IpAddr) -> bool {
        // A dual-stack port sees an IPv4 client as ::ffff:a.b.c.d.
        self.allow.iter().any(|network| network.contains(&client.to_canonical()))
    }
}

impl axum::serve::Listener for GuardedPort {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let (stream, client) = axum::serve::Listener::accept(&mut self.listener).await;
            if self.admits(client.ip()) {
                // Fails only if the client is already gone.
                let _ = stream.set_nodelay(true);
                return (stream, client);
            }
            tracing::warn!(%client, "refused a connection from outside server.allow");
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// A Unix socket whose file goes away with it.
pub(crate) struct SocketFile {
    listener: UnixListener,
    path: PathBuf,
}

impl SocketFile {
    /// Takes the place of a dead daemon's socket, and of nothing else.
    pub(crate) async fn bind(path: &Path, group: Option<&str>, mode: u32) -> io::Result<Self> {
        let group = group.map(group_id).transpose()?;
        let path = std::path::absolute(path)?;
        let directory = path.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(directory)?;
        // A socket that is bound but not yet listening looks dead, so starting daemons take turns.
        let turn = File::open(directory)?;
        turn.lock()?;
        remove_if_dead(&path).await?;

        let socket = UnixSocket::new_stream()?;
        socket.bind(&path)?;
        // Nobody can connect before `listen`, so nobody gets in under the wrong permissions.
        chown(&path, None, group).map_err(|cause| {
            io::Error::new(cause.kind(), format!("{cause}: this user has to belong to server.socket_group"))
        })?;
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
        Ok(Self { listener: socket.listen(BACKLOG)?, path })
    }
}

impl Stream for SocketFile {
    type Item = io::Result<UnixStream>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        Poll::Ready(Some(ready!(self.listener.poll_accept(context)).map(|(stream, _)| stream)))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // Still listening at this point, so no other daemon can have taken the path.
        let _ = fs::remove_file(&self.path);
    }
}

async fn remove_if_dead(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(file) if !file.file_type().is_socket() => {
            return Err(io::Error::other("a file that is not a socket is in the way"));
        }
        file => file?,
    };
    match UnixStream::connect(path).await {
        Ok(_) => Err(io::Error::other("another daemon is listening there; stop it first")),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}

fn group_id(group: &str) -> io::Result<u32> {
    let named = uzers::get_group_by_name(group).map(|group| group.gid());
    named.or(group.parse().ok()).ok_or_else(|| io::Error::other(format!("there is no group {group:?}")))
}

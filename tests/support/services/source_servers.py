"""Real nginx, vsftpd, ProFTPD, Dovecot and SFTP servers for watches to read. Under root they run as nobody."""

import asyncio
import grp
import imaplib
import os
import pwd
import shutil
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import asyncssh

from tests.support.certificates import write_certificate
from tests.support.services.daemons import daemon
from tests.support.waiting import free_port, program, wait_until

PASSWORD = "correct-horse-battery"
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
GROUP = grp.getgrgid(ACCOUNT.pw_gid).gr_name
AS_USER = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


@contextmanager
def _home():
    """A folder that the server's user can reach, unlike pytest's, with a certificate for 127.0.0.1."""
    folder = Path(tempfile.mkdtemp(prefix="oncue-source-"))
    try:
        _, _, ca = write_certificate(folder, "127.0.0.1")
        (folder / "files").mkdir()
        yield SimpleNamespace(folder=folder, files=folder / "files", ca=str(ca), port=free_port())
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _serve(home, configuration, *command):
    (home.folder / "conf").write_text(configuration)
    for path in (home.folder, *home.folder.rglob("*")):
        os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
    return daemon([*command, home.folder / "conf"], home.port, home.folder / "log", cwd=home.folder, **AS_USER)


@contextmanager
def running_nginx():
    """Serves `files` over TLS. Anything under /private/ needs the user ann."""
    with _home() as home:
        (home.folder / "users").write_text(f"ann:{{PLAIN}}{PASSWORD}\n")
        temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        configuration = f"""
            daemon off; master_process off; pid pid; events {{}}
            http {{
                access_log off; {temporary} types {{ text/html html; }} gzip on; gzip_types *;
                server {{
                    listen 127.0.0.1:{home.port} ssl; root files;
                    ssl_certificate server.crt; ssl_certificate_key server.key;
                    location /private/ {{ auth_basic private; auth_basic_user_file users; }}
                    location /expired {{ return 302 /login.html; }}
                }}
            }}"""
        (home.files / "login.html").write_text("<!DOCTYPE html>\n<html><body>Sign in</body></html>")
        home.url = f"https://127.0.0.1:{home.port}"
        with _serve(home, configuration, program("nginx"), "-e", "stderr", "-p", home.folder, "-c"):
            yield home


@contextmanager
def running_vsftpd(more=""):
    """Demands TLS, and its resumption on data connections. It has no MLSD."""
    with _home() as home:
        (home.folder / "passwords").write_text(f"{PASSWORD}\n")
        settings = f"""
            listen=YES listen_address=127.0.0.1 listen_port={home.port} run_as_launching_user=YES seccomp_sandbox=NO
            anonymous_enable=YES anon_root={home.files} delay_failed_login=0
            secure_email_list_enable=YES email_password_file={home.folder}/passwords
            ssl_enable=YES allow_anon_ssl=YES force_anon_logins_ssl=YES force_anon_data_ssl=YES require_ssl_reuse=YES
            rsa_cert_file={home.folder}/server.crt rsa_private_key_file={home.folder}/server.key ssl_ciphers=HIGH
            {more}"""
        home.connection = {"url": f"ftps://ftp@127.0.0.1:{home.port}", "password": PASSWORD, "ca_file": home.ca}
        with _serve(home, "".join(f"{line}\n" for line in settings.split()), program("vsftpd")):
            yield home


@contextmanager
def running_proftpd():
    """Plain FTP with MLSD, for the user ann."""
    with _home() as home:
        hashed = subprocess.check_output([program("openssl"), "passwd", "-6", PASSWORD], text=True).strip()
        (home.folder / "users").write_text(f"ann:{hashed}:{ACCOUNT.pw_uid}:{ACCOUNT.pw_gid}::{home.files}:/bin/sh\n")
        (home.folder / "users").chmod(0o400)
        configuration = f"""
            DefaultAddress 127.0.0.1
            SocketBindTight on
            Port {home.port}
            UseIPv6 off
            UseReverseDNS off
            User {ACCOUNT.pw_name}
            Group {GROUP}
            PidFile {home.folder}/pid
            ScoreboardFile {home.folder}/scoreboard
            DelayEngine off
            WtmpLog off
            AuthOrder mod_auth_file.c
            AuthUserFile {home.folder}/users
            RequireValidShell off
        """
        home.connection = {"url": f"ftp://ann@127.0.0.1:{home.port}", "password": PASSWORD}
        with _serve(home, configuration, program("proftpd"), "-n", "-c"):
            yield home


class _SshServer(asyncssh.SSHServer):
    def __init__(self, command):
        self._command = command

    def password_auth_supported(self):
        return True

    def validate_password(self, user, password):
        return (user, password) == ("ann", PASSWORD)

    def session_requested(self):
        return _Subsystem(self._command)


class _Subsystem(asyncssh.SSHServerSession):
    """Joins a channel to a program."""

    def __init__(self, command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **AS_USER)

    def connection_made(self, channel):
        output = self._process.stdout
        asyncio.get_running_loop().add_reader(output, lambda: channel.write(output.read(65536)))

    def subsystem_requested(self, subsystem):
        return subsystem == "sftp"

    def data_received(self, data, _):
        self._process.stdin.write(data)

    def connection_lost(self, _):
        asyncio.get_running_loop().remove_reader(self._process.stdout)
        self._process.communicate()


@contextmanager
def running_sftp():
    """OpenSSH's SFTP server behind asyncssh, since sshd would need a system account that may sign in."""
    sftp_server = program("sftp-server", "/usr/lib/openssh", "/usr/libexec/openssh", "/usr/libexec")
    host, client = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))

    async def serve():
        keys = asyncssh.import_authorized_keys(client.export_public_key().decode())
        options = {"server_host_keys": [host], "authorized_client_keys": keys, "encoding": None}
        server = partial(_SshServer, [sftp_server, "-d", home.files])
        async with asyncssh.listen("127.0.0.1", home.port, server_factory=server, reuse_address=True, **options):
            listening.set()
            await asyncio.to_thread(done.wait)

    listening, done = threading.Event(), threading.Event()
    with _home() as home:
        home.folder.chmod(0o755)
        home.connection = {
            "url": f"sftp://ann@127.0.0.1:{home.port}",
            "key": client.export_private_key("pkcs8-pem", PASSWORD).decode(),
            "password": PASSWORD,
            "host_key": host.export_public_key().decode().strip(),
        }
        thread = threading.Thread(target=asyncio.run, args=(serve(),))
        thread.start()
        try:
            wait_until(listening.is_set)
            yield home
        finally:
            done.set()
            thread.join()


@contextmanager
def running_dovecot():
    """Every user name has a mailbox. `port` offers STARTTLS, and `tls_port` speaks TLS at once."""
    with _home() as home:
        home.tls_port = free_port()
        configuration = f"""
            base_dir = {home.folder}/run
            state_dir = {home.folder}/state
            log_path = /dev/stderr
            protocols = imap
            listen = 127.0.0.1
            default_login_user = {ACCOUNT.pw_name}
            default_internal_user = {ACCOUNT.pw_name}
            default_internal_group = {GROUP}
            first_valid_uid = 1
            auth_failure_delay = 0
            auth_mechanisms = plain xoauth2
            ssl = required
            ssl_cert = <{home.folder}/server.crt
            ssl_key = <{home.folder}/server.key
            mail_location = maildir:{home.files}/%u
            passdb {{
                driver = static
                args = password={PASSWORD} nodelay=y
            }}
            userdb {{
                driver = static
                args = uid={ACCOUNT.pw_uid} gid={ACCOUNT.pw_gid} home={home.files}/%u
            }}
            service anvil {{
                chroot =
                unix_listener anvil-auth-penalty {{
                    mode = 0
                }}
            }}
            service imap-login {{
                chroot =
                inet_listener imap {{
                    port = {home.port}
                }}
                inet_listener imaps {{
                    port = {home.tls_port}
                }}
            }}
        """

        def open_mailbox(user):
            client = imaplib.IMAP4_SSL(
                "127.0.0.1", home.tls_port, ssl_context=ssl.create_default_context(cafile=home.ca)
            )
            client.login(user, PASSWORD)
            return client

        home.open_mailbox = open_mailbox
        home.connection = {"url": f"imaps://127.0.0.1:{home.tls_port}", "password": PASSWORD, "ca_file": home.ca}
        with _serve(home, configuration, program("dovecot"), "-F", "-c"):
            yield home

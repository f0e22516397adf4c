"""A real API server with its scheduler and Job controller, and the shipped role. Only the kubelet is a stand-in."""

import json
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import yaml

from tests.support.certificates import write_certificate
from tests.support.services.daemons import daemon
from tests.support.waiting import free_port, program, wait_until

SHIPPED = Path(__file__).parents[3] / "deploy/kubernetes/jobs"
NAMESPACE = "oncue-jobs"


class Kubernetes:
    """Calls as an admin."""

    def __init__(self, folder, url, ca):
        self.folder, self.url, self.ca = folder, url, ca
        context = ssl.create_default_context(cafile=ca)
        headers = {"Authorization": "Bearer admin-token"}
        self.http = httpx2.Client(base_url=url, verify=context, headers=headers, timeout=60, trust_env=False)

    def call(self, method, path, body=None, *, missing_ok=False):
        """`path` is inside the jobs' namespace, unless it begins with a slash."""
        group = "/apis/batch/v1" if path.startswith("jobs") else "/api/v1"
        path = path if path.startswith("/") else f"{group}/namespaces/{NAMESPACE}/{path}"
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        answer = self.http.request(method, path, content=body and json.dumps(body), headers={"Content-Type": kind})
        assert answer.is_success or (missing_ok and answer.status_code == 404), answer.text
        return answer.json()

    def items(self, kind):
        return self.call("GET", kind)["items"]

    def kubeconfig(self, token):
        path = self.folder / f"{abs(hash(token))}.yaml"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": self.ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(yaml.safe_dump(config))
        return str(path)

    def account(self, name):
        """The variables with which an agent acts as a service account."""
        request = {"spec": {"expirationSeconds": 7200}}
        token = self.call("POST", f"/api/v1/namespaces/oncue/serviceaccounts/{name}/token", request)["status"]["token"]
        return {"KUBECONFIG": self.kubeconfig(token)}

    def kubectl(self, *arguments):
        command = [program("kubectl"), "--kubeconfig", self.kubeconfig("admin-token"), "--cache-dir", self.folder]
        done = subprocess.run([*map(str, command), *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def is_ready(self):
        return self.http.get("/readyz").is_success


@contextmanager
def running_kubernetes(folder):
    etcd, apiserver = program("etcd"), program("kube-apiserver")
    scheduler, manager = program("kube-scheduler"), program("kube-controller-manager")
    store, peer, port = free_port(), free_port(), free_port()
    certificate, key, ca = write_certificate(folder, "127.0.0.1")
    signer = folder / "accounts.key"
    subprocess.run([program("openssl"), "genrsa", "-out", signer], check=True, capture_output=True)
    (folder / "tokens.csv").write_text("admin-token,admin,admin,system:masters\n")
    cluster = Kubernetes(folder, f"https://127.0.0.1:{port}", str(ca))
    store_url, peer_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
    with ExitStack() as stack:
        urls = f"""--listen-client-urls {store_url} --advertise-client-urls {store_url} --listen-peer-urls {peer_url}
            --initial-advertise-peer-urls {peer_url} --initial-cluster default={peer_url} --unsafe-no-fsync"""
        stack.enter_context(daemon([etcd, "--data-dir", folder / "etcd", *urls.split()], store, folder / "etcd.log"))
        options = f"""--etcd-servers {store_url} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
            --endpoint-reconciler-type none --secure-port {port} --tls-cert-file {certificate}
            --tls-private-key-file {key}
            --service-account-key-file {signer} --service-account-signing-key-file {signer}
            --service-account-issuer {cluster.url} --token-auth-file {folder}/tokens.csv --authorization-mode RBAC
            --kubelet-preferred-address-types InternalIP --service-cluster-ip-range 10.0.0.0/24
            --disable-admission-plugins TaintNodesByCondition"""
        server = stack.enter_context(daemon([apiserver, *options.split()], port, folder / "apiserver.log"))
        stack.callback(server.kill)  # It takes long to stop by itself.
        stack.callback(cluster.http.close)
        wait_until(cluster.is_ready, timeout=150)
        cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "oncue"}})
        cluster.kubectl("apply", "--kustomize", SHIPPED)
        options = ["--kubeconfig", cluster.kubeconfig("admin-token"), "--secure-port=0", "--leader-elect=false"]
        controllers = "--controllers=job,serviceaccount,garbagecollector"
        stack.enter_context(daemon([manager, *options, controllers], port, folder / "manager.log"))
        stack.enter_context(daemon([scheduler, *options], port, folder / "scheduler.log"))
        wait_until(lambda: cluster.items("serviceaccounts"))
        yield cluster

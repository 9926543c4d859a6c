"""A real nginx that ends TLS in front of a daemon, set up as the manual says."""

import socket
import ssl
import subprocess
from contextlib import suppress

import trustme

from tests.harness.daemon import eventually
from tests.harness.programs import program

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate site.pem; ssl_certificate_key site.pem;
    location / {{
      proxy_pass http://127.0.0.1:{daemon}; proxy_http_version 1.1;
      proxy_set_header Host $host; proxy_request_buffering off; client_max_body_size 0;
    }}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def start_proxy(home, folder, name, port):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "nginx.conf").write_text(NGINX.format(port=port, daemon=home.port))
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    proxy = home.cleanup.enter_context(subprocess.Popen(command))
    home.cleanup.callback(proxy.terminate)
    eventually(lambda: listening(port))
    return ssl.create_default_context(cafile=folder / "ca.pem")

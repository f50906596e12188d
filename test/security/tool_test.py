"""The key as a user meets it in the dapple tool, and as OpenSSL's own programs meet it on the wire."""

import hmac
import json
import shutil
import socket
import subprocess
import time
import unittest

from tools.tool_test import BUILD, DAPPLE, Case, entry

PORT = "18600"


class Keyed(Case):
    def setUp(self) -> None:
        super().setUp()
        self.key = self.folder / "job key"
        self.dapple("keygen", self.key)
        self.use_conf(entry("a", settings="shm=off"))


class Tool(Keyed):
    def test_keygen_writes_a_new_private_key_and_overwrites_nothing(self) -> None:
        text = self.key.read_text()
        self.assertRegex(text, r"\A[0-9a-f]{64}\n\Z")
        self.assertEqual(self.key.stat().st_mode & 0o777, 0o600)
        self.assertIn("File exists", self.dapple("keygen", self.key, status=1).err)
        self.assertEqual(self.key.read_text(), text)
        self.dapple("keygen", self.folder / "next")
        self.assertNotEqual((self.folder / "next").read_text(), text)
        self.dapple("keygen", status=2)

    def test_run_names_the_key_from_any_folder_and_nothing_shows_it(self) -> None:
        self.environment["DAPPLE_LOG"] = "debug"
        done = self.dapple("run", "--trace", "--key-file", self.key.name, "--", "sh", "-c",
                           'cd / && "$0" doctor --ia a --json && "$0" info >&2', DAPPLE, cwd=self.folder)
        self.assertIn(str(self.key), next(it for it in json.loads(done.out) if it["check"] == "key")["message"])
        self.assertNotIn(self.key.read_text()[:16], (done.out + done.err).lower())
        self.dapple("run", "--key-file", "", "true", status=2)

    def test_doctor_says_what_is_wrong_with_the_file(self) -> None:
        self.key.chmod(0o644)
        self.environment["DAPPLE_KEY_FILE"] = str(self.key)
        self.assertIn("chmod 600", self.findings(status=1)["adapter", "warning"])

    def test_a_key_rules_out_datagram_endpoints(self) -> None:
        self.environment["DAPPLE_KEY_FILE"] = str(self.key)
        self.assertNotIn("DAT_IB_UD", self.dapple("info", "--ia=a", "--json").out)
        done = self.dapple("perf", "--ia=a", "--op=datagram", "--size=8", status=1)
        self.assertIn("the key cannot protect datagrams", done.err)
        self.assertIn("DAT_MODEL_NOT_SUPPORTED", done.err)
        del self.environment["DAPPLE_KEY_FILE"]
        self.assertIn("DAT_IB_UD", self.dapple("info", "--ia=a", "--json").out)

    def test_without_its_module_a_key_fails_the_open(self) -> None:
        self.use_conf(entry("a", shutil.copy(BUILD / "lib/libdapple-socket.so.2", self.folder)))
        self.environment["DAPPLE_KEY_FILE"] = str(self.key)
        self.assertIn("libdapple-tls", self.findings(status=1)["adapter", "warning"])

    def test_the_hosts_openssl_configuration_is_not_read(self) -> None:
        conf = self.folder / "openssl.cnf"
        conf.write_text("openssl_conf = all\n[all]\nalg_section = only\n[only]\ndefault_properties = fips=yes\n")
        self.environment |= {"DAPPLE_KEY_FILE": str(self.key), "OPENSSL_CONF": str(conf)}
        self.assertIn(("transfer", "ok"), self.findings())

    def test_doctor_says_what_multipath_needs(self) -> None:
        if subprocess.run(["ip", "mptcp", "limits", "set", "subflows", "0"], check=False).returncode:
            self.skipTest("this kernel has no Multipath TCP")
        self.environment["DAPPLE_MULTIPATH"] = "on"
        self.call("sh", "-c", "echo 0 >/proc/sys/net/mptcp/enabled")
        for lack, remedy in {
            "turned off": "echo 1 >/proc/sys/net/mptcp/enabled",
            "limits": "ip mptcp limits set subflows 4 add_addr_accepted 4",
            "announces": "ip mptcp endpoint add 127.0.0.2 dev lo signal",
        }.items():
            found = self.findings()
            self.assertIn(lack, found["multipath", "warning"])
            self.assertIn(("transfer", "ok"), found)
            self.call("sh", "-c", remedy)
        self.assertIn(("multipath", "ok"), self.findings())


@unittest.skipUnless(shutil.which("openssl"), "the openssl command is not installed")
class Wire(Keyed):
    def setUp(self) -> None:
        super().setUp()
        self.environment["DAPPLE_KEY_FILE"] = str(self.key)
        self.digits = self.key.read_text().strip()
        digest = hmac.digest(bytes.fromhex(self.digits), b"dapple key identity", "sha256")
        self.identity = digest[:8].hex().upper()

    def await_listener(self) -> None:
        for _ in range(3000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", int(PORT))) == 0:
                    return
            time.sleep(0.01)
        self.fail("nothing listens")

    def shake_hands(self, *options: str, status: int) -> str:
        return self.call("openssl", "s_client", "-connect", f"127.0.0.1:{PORT}", "-psk_identity", self.identity,
                         *options, stdin=subprocess.DEVNULL, status=status).out

    def test_a_listener_speaks_tls_1_3_with_a_key_exchange_and_nothing_less(self) -> None:
        self.start(DAPPLE, "perf", "--server", "--port", PORT)
        self.await_listener()
        report = self.shake_hands("-psk", self.digits, status=0)
        self.assertIn("Reused, TLSv1.3, Cipher is TLS_AES_128_GCM_SHA256", report)
        self.assertRegex(report, "Temp Key: X25519")
        self.shake_hands("-psk", "00" * 32, status=1)
        self.shake_hands("-psk", self.digits, "-tls1_2", status=1)
        self.shake_hands("-psk", self.digits, "-allow_no_dhe_kex", "-groups", "P-256", status=1)

    def test_a_certificate_does_not_stand_in_for_the_key(self) -> None:
        pem = self.folder / "pem"
        self.call("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
                  "-keyout", pem, "-out", pem)
        self.start("openssl", "s_server", "-accept", f"127.0.0.1:{PORT}", "-cert", pem, stdin=subprocess.PIPE)
        self.await_listener()
        self.assertIn("did not prove", self.dapple("perf", "--client", "127.0.0.1", "--port", PORT, status=1).err)

    def test_a_connection_outlasts_its_first_traffic_key(self) -> None:
        self.dapple("perf", "--test=latency", "--op=send", "--wait=block", "--size=8", "--count=66000", "--check")


if __name__ == "__main__":
    unittest.main(defaultTest=["Tool", "Wire"])

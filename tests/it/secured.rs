//! A locked-down Kafka: TLS, mutual TLS, SASL and the authorizer. One broker serves it all, as each takes a while to start.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

const PASSWORD: &str = "correct-horse-7";
const KEY_PASSWORD: &str = "battery-staple-8";
const TOKEN: &str = "token-of-the-page-9";

/// A broker, and a job whose folder holds the certificates. The plain listener's anonymous user may do anything.
struct Site {
    job: Job,
    broker: Broker,
    tls: String,
    mutual_tls: String,
    sasl: String,
}

/// One operation on one resource, as `kafka-acls.sh` takes them: `Read`, `--topic`, `traffic`.
type Acl = [String; 3];

#[test]
fn a_secured_cluster_works_with_the_listed_rights_and_names_what_is_wrong() {
    let site = Site::start();
    let acls = site.provide_the_requirements();
    std::thread::scope(|scope| {
        scope.spawn(|| site.give_all_but_one(&acls));
        site.each_way_to_log_in_works();
        site.the_system_s_cas_are_trusted();
        site.everything_works_and_no_secret_gets_out();
        site.each_wrong_login_is_explained();
    });
    site.each_missing_right_is_named(&acls);
}

impl Site {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        make_certificates(folder.path());
        let (port, files) = (free_ports(5), folder.path().display());
        let [plain, controller, tls, mutual_tls, sasl] = [0, 1, 2, 3, 4].map(|n| format!("127.0.0.1:{}", port + n));
        let users = (0..20).map(|n| format!("lacks{n}")).chain(["flowtally".into()]);
        let users: String = users.map(|user| format!(" user_{user}=\"{PASSWORD}\"")).collect();
        let properties = format!(
            "listeners=PLAINTEXT://{plain},CONTROLLER://{controller},TLS://{tls},MUTUAL://{mutual_tls},SASL://{sasl}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
            num.network.threads=1
            ssl.keystore.type=PEM
            ssl.keystore.location={files}/broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={files}/ca.crt
            ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
            listener.name.mutual.ssl.client.auth=required
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
            listener.name.sasl.plain.sasl.jaas.config={SECURITY}.plain.PlainLoginModule required{users};
            listener.name.sasl.scram-sha-512.sasl.jaas.config={SECURITY}.scram.ScramLoginModule required;
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS",
            SECURITY = "org.apache.kafka.common.security",
        );
        let broker = Broker::start_at(port, &properties.lines().map(str::trim).collect::<Vec<_>>());
        let scram = format!("SCRAM-SHA-512=[password={PASSWORD}]");
        broker.tool("kafka.admin.ConfigCommand", &["--alter", "--user", "flowtally", "--add-config", &scram]);
        let job = Job { folder, ..Job::on(&broker.kafka(), 2) }.with("shares = 2\ncheckpoint.every = '20ms'");
        Self { job, broker, tls, mutual_tls, sasl }
    }

    /// Runs the printed script as a Kafka team would, and gives the ACLs in it.
    fn provide_the_requirements(&self) -> Vec<Acl> {
        let script = self.job.call(&["check", "--requirements"]).succeeds().stdout;
        let tools = format!(
            "kafka-topics.sh() {{ '{kafka}' tool TopicCommand \"$@\"; }}\nkafka-acls.sh() {{ '{kafka}' tool AclCommand \"$@\"; }}",
            kafka = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"),
        );
        run(Command::new("bash").arg("-ec").arg(format!("{tools}\n{script}"))).succeeds();
        let mut acls = Vec::new();
        for line in script.lines().filter(|line| line.starts_with("kafka-acls.sh")) {
            let words: Vec<_> = line.split(' ').skip_while(|word| *word != "--operation").collect();
            let (operations, resources): (Vec<_>, Vec<_>) = words.chunks(2).partition(|pair| pair[0] == "--operation");
            for resource in resources {
                acls.extend(
                    operations.iter().map(|operation| [operation[1], resource[0], resource[1]].map(Into::into)),
                );
            }
        }
        acls
    }

    /// A command that logs in with SASL PLAIN, the password in a variable.
    fn as_user(&self, user: &str, args: &[&str]) -> Command {
        let mut command = self.job.command(args);
        command.args(["-b", &self.sasl, "-X", "security.protocol=sasl_ssl", "-X", "ssl.ca.location=ca.crt"]);
        command.args(["-X", "sasl.mechanism=PLAIN", "-X", &format!("sasl.username={user}")]);
        command.env("FLOWTALLY_X_SASL_PASSWORD", PASSWORD);
        command
    }

    /// A command whose properties are in a file.
    fn with_file(&self, broker: &str, properties: &str, args: &[&str]) -> Command {
        let file = self.job.folder.path().join(unique("client"));
        fs::write(&file, format!("bootstrap.servers={broker}\n{properties}")).unwrap();
        let mut command = self.job.command(args);
        command.arg("-F").arg(file);
        command
    }

    /// Gives every topic something to be written: rows, rejects, and deltas for the other share.
    fn produce(&self) {
        self.job.produce(&Vec::from_iter((0..20).map(|n| Record::new(&format!("S{}", n / 2), at("10:00:00"), 1))));
        self.job.kafka.produce(&self.job.input, ["{bad"]);
    }

    fn each_way_to_log_in_works(&self) {
        let scram = format!(
            "security.protocol=SASL_SSL\nssl.ca.location=ca.crt\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=\
             org.apache.kafka.common.security.scram.ScramLoginModule required username=\"flowtally\" password=\"{PASSWORD}\";"
        );
        let ways = [
            self.as_user("flowtally", FINISH),
            self.with_file(&self.sasl, &scram, FINISH),
            self.with_file(&self.mutual_tls, &format!("{TLS}{CERTIFICATE}{KEY_PASSWORD}"), FINISH),
            self.with_file(&self.tls, TLS, FINISH),
        ];
        for (runs, mut way) in (1..).zip(ways) {
            self.produce();
            let log = run(&mut way).succeeds().stderr;
            assert!(!log.contains("warning"), "{log}");
            assert_eq!((self.job.totals()["S0"].up_bytes, self.job.rejects().len() as u64), (2 * runs, runs));
        }
    }

    /// In a mount namespace of its own, the command sees the test's CA where the system keeps its CAs.
    fn the_system_s_cas_are_trusted(&self) {
        let totals = self.with_file(&self.tls, "security.protocol=ssl", &["totals"]);
        let trusting = |script: &str, variables: &[(&str, &str)]| {
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-ec", &format!("{script}\nexec \"$@\""), "sh"]);
            command.arg(totals.get_program()).args(totals.get_args()).current_dir(&self.job.folder);
            run(command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(variables.iter().copied()))
        };
        let in_system = "mount -t tmpfs none /etc/ssl/certs\ncp ca.crt /etc/ssl/certs/ca-certificates.crt";
        trusting(in_system, &[]).succeeds();
        trusting(in_system, &[("SSL_CERT_DIR", "/etc/ssl/certs")]).succeeds();
        trusting("", &[("SSL_CERT_FILE", "ca.crt")]).succeeds();
        trusting("", &[]).exits(1).says(&["ssl.ca.location"]);
    }

    fn everything_works_and_no_secret_gets_out(&self) {
        let mut command = self.as_user("flowtally", &["run"]);
        let service = Service::start(command.env("FLOWTALLY_LOG", "debug").env("FLOWTALLY_METRICS_KEY", TOKEN));
        for topic in ["state", "exchange"].map(|suffix| self.job.topic(suffix)) {
            service.wait_until("old records to be deleted", || {
                self.job.produce(&naive::traffic(1, 2000, 2000, at("10:00:00")..at("10:00:01")));
                self.job.kafka.offsets(&topic)[0].0 > 0
            });
        }
        self.job.wait_committed(&service);
        let mut seen = ["/", "/metrics", "/api/v1/status"].map(|path| service.get(path).1).concat();
        seen += &service.stop().stderr;
        assert!(!seen.contains("warning: "), "{seen}");
        let at_ten = ["totals", "--window", "1m", "--at", "2024-05-06T10:00:00Z"];
        let export = ["state", "export", "backup"];
        for args in [FINISH, &["check"], &["totals"], &at_ten, &["audit"], &["explain", "S0"], &export] {
            seen += &format!("{:?}", run(&mut self.as_user("flowtally", args)).succeeds());
        }
        seen += &String::from_utf8_lossy(&fs::read(self.job.folder.path().join("backup")).unwrap());
        for topic in ["state", "exchange", "results", "rejects"] {
            seen.extend(
                self.job.kafka.read(&self.job.topic(topic)).iter().map(|m| format!("{}{:?}", m.text(), m.headers)),
            );
        }
        assert!(!seen.contains(PASSWORD) && !seen.contains(TOKEN));
    }

    fn each_wrong_login_is_explained(&self) {
        let sasl = "ssl.ca.location=ca.crt\nsecurity.protocol=sasl_ssl\nsasl.username=flowtally\nsasl.mechanism";
        let localhost = self.tls.replace("127.0.0.1", "localhost");
        let mistakes = [
            (&self.sasl, format!("{sasl}=PLAIN\nsasl.password={PASSWORD}x"), "sasl.password"),
            (&self.sasl, format!("{sasl}=SCRAM-SHA-512\nsasl.password={PASSWORD}x"), "sasl.password"),
            (&self.sasl, format!("{sasl}=SCRAM-SHA-256\nsasl.password={PASSWORD}"), "SCRAM-SHA-512"),
            (&self.tls, "security.protocol=ssl".into(), "ssl.ca.location"),
            (&localhost, format!("{TLS}broker.address.family=v4"), "host name"),
            (&self.mutual_tls, TLS.into(), "ssl.certificate.location"),
            (&self.mutual_tls, format!("{TLS}{CERTIFICATE}{KEY_PASSWORD}x"), "ssl.key.password"),
        ];
        for (broker, properties, fix) in mistakes {
            for args in [&["totals"][..], &["run", "--listen", "127.0.0.1:0"]] {
                let said = run(&mut self.with_file(broker, &properties, args)).exits(1).says(&[fix]).stderr;
                assert!(
                    said.lines().count() <= 2 && !said.contains(PASSWORD) && !said.contains(KEY_PASSWORD),
                    "{said}"
                );
            }
        }
        // These look like a broker that is restarting, so the service goes on trying.
        for (broker, properties) in [(&self.tls, ""), (&self.sasl, TLS), (&self.job.kafka.brokers, TLS)] {
            Service::start(&mut self.with_file(broker, properties, &["run"])).wait_for_log("security.protocol");
        }
    }

    /// User `lacksN` is given every ACL but the Nth.
    fn give_all_but_one(&self, acls: &[Acl]) {
        for (n, [operation, kind, name]) in acls.iter().enumerate() {
            let others = (0..acls.len()).filter(|&other| other != n).map(|other| format!("User:lacks{other}"));
            let others: Vec<_> = others.collect();
            let principals = others.iter().flat_map(|user| ["--allow-principal", user]);
            let args = ["--add", "--operation", operation, kind, name].into_iter().chain(principals);
            self.broker.tool("AclCommand", &args.collect::<Vec<_>>());
        }
    }

    fn each_missing_right_is_named(&self, acls: &[Acl]) {
        for (n, [operation, kind, name]) in acls.iter().enumerate() {
            let (user, resource) = (format!("lacks{n}"), format!("{} {name:?}", kind[2..].replace('-', " ")));
            if operation == "DescribeConfigs" && *name == self.job.input {
                let said = run(&mut self.as_user(&user, &["check"])).succeeds().stdout;
                assert!(said.contains("cannot see whether"), "{said}");
                run(&mut self.as_user(&user, FINISH)).succeeds().says(&["compacted", "DescribeConfigs"]);
                continue;
            }
            if kind != "--transactional-id" {
                let said = run(&mut self.as_user(&user, &["check"])).exits(1).stdout;
                assert_eq!(said.matches("lacks ").count(), 1, "{said}");
                assert!(said.contains(&format!("lacks {operation} on {resource}")), "{said}");
            }
            let args = match &**operation {
                // Counting goes on without it.
                "Delete" => continue,
                "Read" if *name == self.job.topic("results") => &["audit"],
                _ => FINISH,
            };
            self.produce();
            run(&mut self.as_user(&user, args)).exits(1).says(&[name, "check --requirements"]);
        }
        run(&mut self.as_user("flowtally", FINISH)).succeeds();
        self.job.call(&["audit"]).succeeds();
    }
}

const FINISH: &[&str] = &["run", "--until-end", "--close-windows", "--listen", "127.0.0.1:0"];
const TLS: &str = "security.protocol=ssl\nssl.ca.location=ca.crt\n";
const CERTIFICATE: &str = "ssl.certificate.location=client.crt\nssl.key.location=client.key\nssl.key.password=";

/// A CA, the broker's certificate for 127.0.0.1, and the user flowtally's with an encrypted key.
fn make_certificates(folder: &Path) {
    let script = format!(
        "new() {{ name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 \
            -keyout $name.key -out $name.crt \"$@\"; }}
        new ca -subj /CN=ca -noenc
        signed='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
        new broker $signed -subj /CN=broker -noenc -addext subjectAltName=IP:127.0.0.1
        new client $signed -subj /CN=flowtally -passout pass:{KEY_PASSWORD}
        cat broker.key broker.crt > broker.pem"
    );
    run(Command::new("sh").arg("-ec").arg(script).current_dir(folder)).succeeds();
}

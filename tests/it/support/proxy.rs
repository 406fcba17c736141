//! A loopback proxy between the service and one broker, which can stop a chosen request on its way.
//!
//! Clients follow the address that a broker advertises, so the proxy puts its own port into those answers.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::{Broker, pause};

/// Kafka's API keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Produce = 0,
    Fetch = 1,
    Metadata = 3,
    FindCoordinator = 10,
    CreateTopics = 19,
    DeleteRecords = 21,
    InitProducerId = 22,
    AddPartitionsToTxn = 24,
    AddOffsetsToTxn = 25,
    EndTxn = 26,
    TxnOffsetCommit = 28,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// The broker has not seen the request.
    Before,
    /// The broker has done it, and the client has not heard.
    After,
}

pub struct Proxy {
    state: Arc<State>,
}

struct State {
    port: u16,
    broker_port: u16,
    snares: Mutex<Vec<Snare>>,
    requests: Mutex<Vec<i16>>,
    fetch_delay: AtomicI64,
    /// Settings that the broker is to refuse in a new topic.
    unknown_settings: Mutex<Vec<&'static str>>,
    /// After how long an idle connection is closed.
    idle_limit: Mutex<Option<Duration>>,
    closed: AtomicBool,
}

/// The proxy's end of a [`Trap`].
struct Snare {
    request: Request,
    side: Side,
    sprung: Arc<AtomicBool>,
    release: Receiver<()>,
}

/// Holds one request or answer. Dropping it cuts that connection instead.
pub struct Trap {
    sprung: Arc<AtomicBool>,
    release: Sender<()>,
}

impl Trap {
    pub fn is_sprung(&self) -> bool {
        self.sprung.load(SeqCst)
    }

    /// Lets it go on, even if its sender has long gone.
    pub fn release(self) {
        self.release.send(()).unwrap();
    }
}

impl Proxy {
    pub fn to(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            port: listener.local_addr().unwrap().port(),
            broker_port: broker.port(1),
            snares: Mutex::default(),
            requests: Mutex::default(),
            fetch_delay: AtomicI64::new(0),
            unknown_settings: Mutex::default(),
            idle_limit: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(SeqCst)) {
                let state = shared.clone();
                thread::spawn(move || state.serve(&client));
            }
        });
        Self { state }
    }

    /// For `--brokers`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.state.port)
    }

    /// Catches the next such request.
    pub fn trap(&self, side: Side, request: Request) -> Trap {
        let (sprung, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), channel());
        self.state.snares.lock().unwrap().push(Snare { request, side, sprung: sprung.clone(), release: receiver });
        Trap { sprung, release: sender }
    }

    /// How many such requests have come so far.
    pub fn count(&self, request: Request) -> usize {
        self.state.requests.lock().unwrap().iter().filter(|&&key| key == request as i16).count()
    }

    /// Puts this setting's name into upper case in requests for new topics, so that the broker does not know it.
    pub fn refuse_setting(&self, name: &'static str) {
        self.state.unknown_settings.lock().unwrap().push(name);
    }

    /// For connections that are made from now on.
    pub fn close_idle_connections(&self, after: Duration) {
        *self.state.idle_limit.lock().unwrap() = Some(after);
    }

    pub fn delay_fetches(&self, milliseconds: i64) {
        self.state.fetch_delay.store(milliseconds, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.closed.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address());
    }
}

impl State {
    /// A broker works through a connection's requests one at a time, so the proxy may do the same.
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut broker = TcpStream::connect(("127.0.0.1", self.broker_port))?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        client.set_read_timeout(*self.idle_limit.lock().unwrap())?;
        loop {
            let mut request = read_frame(client)?;
            let key = i16::from_be_bytes([request[4], request[5]]);
            self.requests.lock().unwrap().push(key);
            if key == Request::Fetch as i16 {
                pause(self.fetch_delay.load(SeqCst));
            }
            if key == Request::CreateTopics as i16 {
                for name in self.unknown_settings.lock().unwrap().iter() {
                    if let Some(start) = memchr::memmem::find(&request, name.as_bytes()) {
                        request[start..start + name.len()].make_ascii_uppercase();
                    }
                }
            }
            if !self.passes(Side::Before, key) {
                return client.shutdown(Shutdown::Both);
            }
            broker.write_all(&request)?;
            let mut answer = read_frame(&broker)?;
            if key == Request::Metadata as i16 || key == Request::FindCoordinator as i16 {
                self.advertise(&mut answer);
            }
            if !self.passes(Side::After, key) {
                return client.shutdown(Shutdown::Both);
            }
            client.write_all(&answer)?;
        }
    }

    fn passes(&self, side: Side, key: i16) -> bool {
        let mut snares = self.snares.lock().unwrap();
        let Some(index) = snares.iter().position(|snare| snare.side == side && snare.request as i16 == key) else {
            return true;
        };
        let snare = snares.remove(index);
        drop(snares);
        snare.sprung.store(true, SeqCst);
        snare.release.recv().is_ok()
    }

    /// In every version of both answers, a host is directly followed by its port.
    fn advertise(&self, answer: &mut [u8]) {
        let address = |port: u16| [b"127.0.0.1".as_slice(), &u32::from(port).to_be_bytes()].concat();
        let (theirs, ours) = (address(self.broker_port), address(self.port));
        while let Some(start) = memchr::memmem::find(answer, &theirs) {
            answer[start..start + ours.len()].copy_from_slice(&ours);
        }
    }
}

/// A frame with its four bytes of length.
fn read_frame(mut from: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = length.to_vec();
    frame.resize(4 + u32::from_be_bytes(length) as usize, 0);
    from.read_exact(&mut frame[4..])?;
    Ok(frame)
}

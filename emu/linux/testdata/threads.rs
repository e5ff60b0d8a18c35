// One thread computes SipHash of the key, and another panics.
use std::hash::{DefaultHasher, Hasher};

fn main() {
    let key = std::fs::read("key").unwrap();
    let (send, receive) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut hasher = DefaultHasher::new();
        hasher.write(&key);
        send.send(hasher.finish()).unwrap();
    });
    println!("{:x} {}", receive.recv().unwrap(), std::thread::spawn(|| panic!()).join().is_err());
}

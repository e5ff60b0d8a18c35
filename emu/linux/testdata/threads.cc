// An exception crosses from one thread to another.
#include <fstream>
#include <future>
#include <iostream>

int main() {
  std::string key;
  std::ifstream("key") >> key;
  try {
    std::async(std::launch::async, [&] { throw std::runtime_error(std::to_string(std::hash<std::string>{}(key))); }).get();
  } catch (const std::exception &e) {
    std::cout << e.what() << std::endl;
  }
}

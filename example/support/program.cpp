#include "support/program.hpp"

#include <algorithm>
#include <cctype>
#include <exception>
#include <iostream>
#include <new>

namespace cohort::support {
namespace {

int refuse(std::string message) {
  // A message may quote the user's input, line breaks included.
  std::ranges::replace_if(message, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  std::cout.flush();
  std::cerr << "error: " << message << '\n';
  return 2;
}

}  // namespace

int run_program(int argc, char** argv, const std::function<bool(const Arguments&)>& body) {
  try {
    return body(Arguments(argv + std::min(argc, 1), argv + argc)) ? 0 : 1;
  } catch (const std::bad_alloc&) {
    return refuse("the problem needs more host memory than there is");
  } catch (const std::exception& error) {
    return refuse(error.what());
  }
}

}  // namespace cohort::support

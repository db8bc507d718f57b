// An HTTP server on loopback that gives scripted answers, one connection at a time.
#pragma once

#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace jsonlake::objectstore {

class MockServer {
public:
    struct Answer {
        std::string bytes;
        bool hangs_up = false;
    };

    struct Request {
        std::string head;
        int connection;
    };

    // Requests beyond the script get no answer.
    explicit MockServer(std::vector<Answer> script) : script_(std::move(script)) {
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        auto *generic = reinterpret_cast<sockaddr *>(&address);
        socklen_t length = sizeof(address);
        if (bind(listener_, generic, length) != 0 || listen(listener_, 8) != 0 ||
            getsockname(listener_, generic, &length) != 0)
            throw std::system_error(errno, std::generic_category());
        url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
        thread_ = std::jthread([this](const std::stop_token &stop) { serve(stop); });
    }

    ~MockServer() {
        thread_ = {};
        close(listener_);
    }

    const std::string &url() const { return url_; }

    std::vector<Request> requests() const {
        const std::scoped_lock lock(mutex_);
        return requests_;
    }

private:
    static bool await_input(int descriptor, const std::stop_token &stop) {
        pollfd wanted{.fd = descriptor, .events = POLLIN};
        while (!stop.stop_requested()) {
            if (poll(&wanted, 1, 5) > 0)
                return true;
        }
        return false;
    }

    void serve(const std::stop_token &stop) {
        for (int connection = 0; await_input(listener_, stop); ++connection) {
            const int peer = accept(listener_, nullptr, nullptr);
            while (answer_request(peer, connection, stop)) {
            }
            close(peer);
        }
    }

    // Returns whether the connection stays open.
    bool answer_request(int peer, int connection, const std::stop_token &stop) {
        std::string head;
        while (!head.ends_with("\r\n\r\n")) {
            char byte = 0;
            if (!await_input(peer, stop) || recv(peer, &byte, 1, 0) != 1)
                return false;
            head += byte;
        }
        {
            const std::scoped_lock lock(mutex_);
            requests_.push_back({head, connection});
        }
        if (answered_ == script_.size())
            return true;
        const Answer &answer = script_[answered_++];
        send(peer, answer.bytes.data(), answer.bytes.size(), MSG_NOSIGNAL);
        return !answer.hangs_up;
    }

    std::vector<Answer> script_;
    size_t answered_ = 0;
    int listener_ = socket(AF_INET, SOCK_STREAM, 0);
    std::string url_;
    mutable std::mutex mutex_;
    std::vector<Request> requests_;
    std::jthread thread_;
};

} // namespace jsonlake::objectstore

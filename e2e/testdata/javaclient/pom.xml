<!-- Names the client library for tools/install, which copies it and its dependencies into .tools. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.casementdb</groupId>
  <artifactId>java-client-test</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.kairosdb</groupId>
      <artifactId>client</artifactId>
      <version>3.1.3</version>
    </dependency>
  </dependencies>
</project>
